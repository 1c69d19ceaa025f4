"""FX graphs and exported programs, to and from our IR."""
