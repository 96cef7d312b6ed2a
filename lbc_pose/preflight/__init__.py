"""The check before a flight: judges a few seconds of the sensors, the ship folder and this computer."""
