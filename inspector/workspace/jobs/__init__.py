"""Long work on an investigation. A job is a plain function that the worker can run."""
