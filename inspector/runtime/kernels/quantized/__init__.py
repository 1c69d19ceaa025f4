"""Quantized kernels: integer arithmetic that follows PyTorch bit for bit. See docs/quantized-kernels.md."""
