"""From a frame to an image and a mask."""

import os

# Unless this is set before it loads, ONNX Runtime reports its use over the internet.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
