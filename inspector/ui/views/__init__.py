"""The parts of the window that show the session and are not docked panels."""
