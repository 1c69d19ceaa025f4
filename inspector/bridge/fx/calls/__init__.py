"""Calls in a live graph that are not of operators: Python functions, methods, submodules and `vmap`."""
