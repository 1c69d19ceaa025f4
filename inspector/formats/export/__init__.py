"""Reading the `.pt2` files of `torch.export` into the same IR as TorchScript."""
