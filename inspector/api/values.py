"""A script's tensors and batches as plain values of ours."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from inspector.bridge import require_torch
from inspector.errors import InspectorError
from inspector.formats.calibration import Calibration, Stream

Batches = Iterable[Any] | str | PathLike[str]


def ours(value: Any) -> Any:
    """As a file of inputs would hold it."""
    if isinstance(value, np.ndarray):
        return np.array(value)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(ours, value))
    if isinstance(value, Mapping):
        return {key: ours(item) for key, item in value.items()}
    if isinstance(value, int | float | complex | str | None):
        return value
    require_torch(f"an input of the type {type(value).__name__}")
    from inspector.bridge.values import Exchange

    return Exchange().ours(value)


def calibration_of(batches: Batches) -> Calibration:
    if isinstance(batches, str | PathLike):
        return Path(batches)
    if hasattr(batches, "shape") or isinstance(batches, Mapping):  # Iterating would take one batch apart.
        return Stream([batches], ours)
    if not isinstance(batches, Iterable) and not hasattr(batches, "__getitem__"):
        raise InspectorError(f"calibration takes an iterable of inputs or a path, and not a {type(batches).__name__}")
    return Stream(batches, ours)
