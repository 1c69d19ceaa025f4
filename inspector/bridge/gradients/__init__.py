"""Comparing the gradients of two programs, which PyTorch's autograd computes."""
