"""The user's own passes, kernels and overlays. Their code runs in the worker or a command, never in the window."""
