"""The ways to vary a program. Each is a function that draws one change to a case, or None if it has none."""
