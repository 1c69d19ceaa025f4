"""Whether two sets of gradients agree."""

import math
from collections.abc import Collection
from typing import Any

import torch

from inspector.bridge.gradients.computing import Gradients

_LEAST, _MOST = 1e-5, 0.25
_KINK = 10
_NEGLIGIBLE = 1e-3
"""A gradient that is zero but for rounding is held to this share of the largest one."""


def difference(reference: Gradients, candidate: Gradients, excused: Collection[str] = ()) -> str | None:
    """The worst disagreement, in words.

    Results that differ by a share e put about that share of the elements on the other side of a kink, such as relu's.
    Each of those changes its gradient wholly, so the gradients may differ by the root of e.
    """
    pairs = zip(reference.results, candidate.results, strict=False)
    forward = max((_share(a, b, 0.0) for a, b in pairs if a.shape == b.shape), default=0.0)
    rounding = max((torch.finfo(each.dtype).eps for each in reference.results), default=0.0)
    allowed = min(max(_KINK * math.sqrt(forward), 16 * rounding, _LEAST), _MOST)
    floor = _NEGLIGIBLE * max((_rms(each) for each in reference.by_name.values() if each is not None), default=0.0)
    worst: tuple[float, str] = (allowed, "")
    for name, expected in reference.by_name.items():
        found = candidate.by_name.get(name)
        if name in excused or (expected is None and found is None):
            continue
        if expected is None:
            share, text = _share(torch.zeros_like(found), found, floor), f"{name} now has a gradient, and had none"
        elif found is None:
            share, text = _share(expected, torch.zeros_like(expected), floor), f"{name} no longer has a gradient"
        elif (expected.isfinite() & ~found.isfinite()).any():
            share, text = math.inf, f"the gradient of {name} has a new infinity or NaN"
        else:
            share = _share(expected, found, floor)
            text = f"the gradient of {name} is off by {share:.3g} of its size, where {allowed:.2g} is allowed"
        worst = max(worst, (share, text), key=lambda each: each[0])
    return worst[1] or None


def _share(expected: Any, found: Any, floor: float) -> float:
    """The error as a share of the expected size, over the elements that are expected to be finite."""
    error = _rms(torch.where(expected.isfinite(), _wide(found) - _wide(expected), 0).nan_to_num(math.inf))
    size = _rms(expected) + floor
    return error / size if size else math.inf if error else 0.0


def _wide(tensor: Any) -> Any:
    return tensor.to_dense().to(torch.promote_types(tensor.dtype, torch.float64))


def _rms(tensor: Any) -> float:
    sizes = _wide(tensor).abs().nan_to_num(0.0, 0.0)
    return float(sizes.norm()) / math.sqrt(tensor.numel()) if tensor.numel() else 0.0
