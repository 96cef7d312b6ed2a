"""One frame's fit of the pose, and of the errors that repeat."""
