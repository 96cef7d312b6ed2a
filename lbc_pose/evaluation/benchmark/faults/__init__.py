"""The fault campaign, with one file for each source of faults."""
