"""Folds that move arithmetic into the weights of the layer before it."""
