"""The `prims::` operators of decomposed graphs, and those that Inductor adds."""
