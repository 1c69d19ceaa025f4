"""Small plots, painted straight from arrays."""
