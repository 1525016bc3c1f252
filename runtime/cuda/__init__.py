"""Kernels that run on CuPy arrays. Importing any module here needs CuPy, but no GPU."""
