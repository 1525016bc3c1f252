"""Kernels that run on NumPy arrays."""
