"""The state of one investigation and its jobs, with no Qt."""
