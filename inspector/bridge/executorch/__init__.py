"""ExecuTorch: its program managers, passes, delegates, memory plan and runtime. It is imported only if in use."""
