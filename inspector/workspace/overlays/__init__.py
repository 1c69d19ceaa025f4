"""The colourings of the graph, as plain data."""
