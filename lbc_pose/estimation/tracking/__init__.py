"""What carries over from frame to frame, and how widely each frame is searched."""
