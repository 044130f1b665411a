# One connected region of a mask.

uint32 id                     # Kept from frame to frame.
geometry_msgs/Point centroid  # Metres, in the probe frame.
float64 area_m2
bool selected                 # The servo node follows this one.
