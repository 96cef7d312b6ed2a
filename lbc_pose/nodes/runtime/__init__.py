"""What every node runs on: its process, ports, watchdogs and diagnostics."""
