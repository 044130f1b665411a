# A place that the model takes for a target, or nearly does.

float64 x_m          # Its centroid in the probe frame.
float64 z_m
float64 area_m2
string kind          # cyst, vessel_across or vessel_lengthwise.
float32 confidence   # The probability, from this frame alone, that it is a target.
bool marked          # It is in the mask. A doubtful region is not.
