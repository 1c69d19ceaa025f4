"""Live TorchScript, to and from our IR, and PyTorch's own passes on it."""
