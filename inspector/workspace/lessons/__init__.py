"""Lessons: data files that set the window up, ask a question, and take its answer from the engine."""
