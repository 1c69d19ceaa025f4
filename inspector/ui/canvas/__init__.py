"""The graph view: one culled painter over the arrays of a scene, and the widget around it."""
