"""From an ONNX model to running kernels: load, place, plan, run."""
