"""Measuring errors, and how large rounding or quantization may make them."""
