"""The panels around the canvas. Each is one file and one row of `table`, and talks only to the session."""
