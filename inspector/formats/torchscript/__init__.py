"""TorchScript: one front end for source files and for the code inside `.pt` archives."""
