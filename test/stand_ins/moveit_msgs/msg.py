from std_msgs.msg import Int8 as ServoStatus

ServoStatus.code = ServoStatus.data
ServoStatus.INVALID = -1
ServoStatus.NO_WARNING = 0
ServoStatus.HALT_FOR_SINGULARITY = 2
ServoStatus.DECELERATE_FOR_COLLISION = 4
ServoStatus.HALT_FOR_COLLISION = 5
ServoStatus.JOINT_BOUND = 6
