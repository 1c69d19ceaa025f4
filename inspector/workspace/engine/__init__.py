"""The investigation that the command line, the Python API and the window all work through."""
