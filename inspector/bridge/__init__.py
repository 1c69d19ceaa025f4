"""The only place that imports torch. This module and `table` do not, so they can be imported anywhere."""

from importlib.util import find_spec

from inspector.errors import InspectorError


def require_torch(purpose: str) -> None:
    """Call it before importing any other module of this package. It does not import torch itself."""
    if find_spec("torch") is None:
        raise InspectorError(f"{purpose} needs PyTorch; install it with `pip install 'pass-inspector[torch]'`")
