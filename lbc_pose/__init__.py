"""The pose of a ship's deck from one camera, one laser range finder and the ship's mesh."""

import os

# onnxruntime reports to its makers unless this is set before it loads. Every entry point passes here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
