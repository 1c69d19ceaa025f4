"""From a graph to geometry."""
