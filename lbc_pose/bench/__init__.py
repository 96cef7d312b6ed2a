"""The scale-model bench: recording a model on a gimbal, and scoring the estimator against it."""
