"""torchao: its observers, its tensor subclasses, and the phases of PT2E. It is never imported on our account."""
