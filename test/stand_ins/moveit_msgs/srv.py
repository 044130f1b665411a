from us_dnn_msgs.srv import SelectTarget as ServoCommandType

ServoCommandType.Request.command_type = ServoCommandType.Request.id
ServoCommandType.Request.JOINT_JOG = 0
ServoCommandType.Request.TWIST = 1
