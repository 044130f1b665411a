"""The supervisor's web page and its server, free of ROS."""
