"""The ONNX networks that find the ship and its landmarks."""
