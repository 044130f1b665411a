# One transmit of a ChannelFrame. Give its shape by the first three fields, or by its delays.

float64 angle_rad            # Positive tilts the wave towards +x.
float64 source_distance_m    # How far behind the array a diverging wave starts. 0 for any other wave.
float64 delay_s              # When the wave passes the middle of the array's face.

float64[] element_delays_s   # When each element fires. If given, the three fields above stay 0.
float32[] weights            # Each element's amplitude, from -1 to 1. Empty if all are 1.
uint16[] receiving           # The elements that recorded, counted from 0. Empty if all did.
