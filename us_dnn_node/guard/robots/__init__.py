"""What is particular to each kind of robot, without ROS."""
