"""The operator table, the kernels and the interpreter."""
