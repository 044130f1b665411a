# One connected region of a mask.

uint32 id                     # Kept from frame to frame.
geometry_msgs/Point centroid  # Metres, in the probe frame.
float64 area_m2
bool selected                 # The servo node follows this one.
bool chosen                   # A person selected it, and it has not been lost since.
bool cut                      # An edge of the image cuts it, so it is larger than its area says.
string kind                   # cyst, vessel_across or vessel_lengthwise. Empty if the method does not say.
float32 confidence 1.0        # The probability, from all frames so far, that it is a target.
float64 diameter_m            # Of a circle of its area, or of a lengthwise vessel's lumen.
