"""Encodings, messages and files that devices, nodes and recordings share."""
