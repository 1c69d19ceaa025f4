"""Numpy kernels, one module a family. The operator table imports every module here."""
