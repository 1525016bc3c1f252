"""A small image pipeline whose steps say whether they can be captured in a CUDA graph."""
