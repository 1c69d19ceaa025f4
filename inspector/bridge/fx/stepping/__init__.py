"""Running an FX pass on the live graph, and recording it one rewrite at a time."""
