"""`torch.compile`, recorded as it runs. This module does not import torch."""

from typing import Any


def is_compiled(model: Any) -> bool:
    """Whether calling it goes through `torch.compile`, as a whole or in one of its submodules."""
    parts = list(model.modules()) if callable(getattr(type(model), "modules", None)) else [model]
    calls = (each for part in parts for each in (part, _own(part, "forward"), _own(part, "_compiled_call_impl")))
    return any(_own(each, "get_compiler_config") for each in calls)


def _own(holder: Any, name: str) -> Any:
    return getattr(getattr(holder, "__func__", holder), "__dict__", {}).get(name)
