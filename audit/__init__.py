"""Finds what breaks CUDA graph capture, from source alone."""
