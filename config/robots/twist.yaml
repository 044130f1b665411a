# A template for any driver that takes geometry_msgs/TwistStamped in m/s and rad/s.
# Copy it, fill it in as docs/reference/robots.md explains, and give the copy as robot:=PATH.
pose_topic: /robot/pose
wrench_topic: /robot/wrench
command_topic: /robot/command
command_frame: base
command_axes: base  # Or flange: whose axes command_frame has.
# The seconds after which your driver stops the arm when commands cease, at most 0.5.
# Only you can know this, so the profile is refused until you state it.
command_timeout_s:
force_sensor: true
wrench_frames: [tool0]  # The frame_ids of wrenches that have the flange's axes.
# If your robot can be paused or slowed: a std_msgs/Float64, sent 20 times a second or more,
# that is full_speed while it follows commands, and less while it does not.
speed_scaling_topic:
full_speed: 100
