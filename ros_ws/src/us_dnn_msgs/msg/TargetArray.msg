# The targets in one mask.

std_msgs/Header header   # The mask's.
uint8 source             # The ChannelFrame's.
Target[] targets
bool frozen              # The ImageInfo's.
bool unfit_to_steer      # The ImageInfo's.
