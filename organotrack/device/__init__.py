"""Array primitives on the CPU (NumPy) or the GPU (CuPy)."""
