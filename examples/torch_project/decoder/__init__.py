"""A toy decoder whose decode step is replayed from a CUDA graph."""
