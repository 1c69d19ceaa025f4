"""The worker process, and how it talks to the window."""
