"""TorchScript's operators on numbers, strings and containers."""
