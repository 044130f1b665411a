# Whether the probe may move, and why.

string DISARMED="disarmed"   # No motion until servo/arm.
string HOLDING="holding"     # Armed, but an input is late or there is no target to follow.
string TRACKING="tracking"   # Armed, and following a target.
string FAULT="fault"         # No motion until the cause is gone and servo/arm is called.

std_msgs/Header header
string state
string reason
bool armed
