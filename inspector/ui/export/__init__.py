"""Pictures and web reports, written without a display."""
