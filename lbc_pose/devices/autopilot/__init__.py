"""The MAVLink link to ArduPilot or PX4. `core.Autopilot` is the way in."""
