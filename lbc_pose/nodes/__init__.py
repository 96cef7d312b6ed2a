"""ROS 2 nodes: the only package that imports ROS."""
