"""The state that all views share, and its links to the worker, the preferences and the files on disk."""
