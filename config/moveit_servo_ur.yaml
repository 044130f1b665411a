# Parameters for MoveIt Servo under the `ur` profile. docs/reference/robots.md gives the reasons.
/**:
  ros__parameters:
    moveit_servo:
      move_group_name: ur_manipulator
      is_primary_planning_scene_monitor: false
      command_in_type: speed_units
      cartesian_command_in_topic: ~/delta_twist_cmds
      apply_twist_commands_about_ee_frame: true
      incoming_command_timeout: 0.1
      # Ceilings behind the guard's own limits, in m/s and rad/s at the flange.
      scale:
        linear: 0.15
        rotational: 0.5
      command_out_type: trajectory_msgs/JointTrajectory
      # From version 6 of UR's driver: /joint_trajectory_controller/joint_trajectory.
      command_out_topic: /scaled_joint_trajectory_controller/joint_trajectory
      publish_joint_positions: true
      publish_joint_velocities: false  # The controller rejects a trajectory that ends in motion.
      publish_period: 0.008
      max_expected_latency: 0.04  # Every command is carried out this much later.
      use_smoothing: false  # The filter costs speed, and the guard limits acceleration.
      lower_singularity_threshold: 100.0
      hard_stop_singularity_threshold: 200.0
    robot_description_kinematics:
      ur_manipulator:
        kinematics_solver: kdl_kinematics_plugin/KDLKinematicsPlugin
        epsilon: 1.0e-7  # A smaller step, in metres a period, moves nothing.
