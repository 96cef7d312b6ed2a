"""The `lbc-pose` command."""
