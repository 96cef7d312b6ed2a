"""The nodes' parameters and their file. They can be read without ROS."""
