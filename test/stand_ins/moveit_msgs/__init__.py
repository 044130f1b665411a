"""Stands in for `moveit_msgs`, which pip's ROS lacks, by renaming the fields of other types.

The messages still travel between processes as real ROS messages.
"""
