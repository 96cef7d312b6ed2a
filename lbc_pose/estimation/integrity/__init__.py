"""The tests that stand between a fitted pose and the word "valid"."""
