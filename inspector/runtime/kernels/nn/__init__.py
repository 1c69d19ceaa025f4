"""The kernels of neural network layers, one module a family."""
