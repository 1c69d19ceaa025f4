"""Fused and prepacked operators of CPU back ends: oneDNN, MKL and XNNPACK. Packed weights stay plain tensors."""
