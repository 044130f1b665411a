"""Reading and writing rosbag2 bags, without ROS."""

from us_dnn_node.recordings.bags.reading import Bag

__all__ = ["Bag"]
