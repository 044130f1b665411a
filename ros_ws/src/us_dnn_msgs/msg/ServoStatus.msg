# Whether the probe may move, why, and what the person should do next.

string DISARMED="disarmed"         # No motion.
string HOLDING="holding"           # Armed, with no sideways motion: an input or the target is missing.
string APPROACHING="approaching"   # Lowering the probe until it touches.
string TRACKING="tracking"         # Following a target.
string SEARCHING="searching"       # Sweeping in elevation for a lost target.
string JOGGING="jogging"           # Moving as a person asks.
string RETRACTING="retracting"     # Lifting the probe, on request or after too much force.
string FAULT="fault"               # No sideways motion until the cause is gone and servo/arm is called.

string MODE_OFF="off"         # Nothing may move the probe, but for a lift that is under way.
string MODE_WATCH="watch"     # The probe moves only to back out of too much force.
string MODE_PRESS="press"     # The contact force is controlled, and nothing else.
string MODE_MANUAL="manual"   # The contact force is controlled, and a person may jog the probe.
string MODE_FOLLOW="follow"   # The contact force is controlled, and the target is followed.

std_msgs/Header header
string state
string reason         # For people. Its words may change, so programs should read `cause`.
bool armed            # If false, the command is zero. It stays true in a fault that leaves force control on.
string mode           # What may move the probe: one of the MODE_ values.
string cause          # A fixed code for the reason. docs/background/safety.md lists the codes.
string next_step      # A sentence that tells the person what to do now.
string next_service   # The service that takes that step, such as "servo/arm". Empty if none does.
