"""What the window does: each controller carries out one group of commands on the session."""
