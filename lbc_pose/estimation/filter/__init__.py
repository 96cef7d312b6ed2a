"""Fuses tracks over time, and decides what is valid."""

from lbc_pose.estimation.filter.pose_filter import FilterSettings, PoseFilter

__all__ = ["FilterSettings", "PoseFilter"]
