"""General widgets, the theme and rich text. None of them knows of the session."""
