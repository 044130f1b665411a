# Where the pixels of the images and the mask with the same stamp lie in the probe frame.

std_msgs/Header header
uint64 counter           # The ChannelFrame's.
uint8 source             # The ChannelFrame's.

uint32 height
uint32 width
float64 origin_x_m       # Centre of the top left pixel.
float64 origin_z_m
float64 spacing_x_m      # From column to column.
float64 spacing_z_m      # From row to row.

string model             # The method that made the images and the mask.
bool frozen              # The frame's samples repeat those of an earlier frame.
bool unfit_to_steer      # The method marks too much in real tissue, so the probe will not follow its masks.

uint32 wave_count 1      # How many waves were summed.
float32[] outline_m      # The corners of a sector, as x, z, x, z and so on. Empty for a rectangle.
Region[] regions         # Empty if the method does not say how sure it is.
float32[] contact        # From 0 (none) to 1, for equal stretches of the array from -x to +x. May be empty.
