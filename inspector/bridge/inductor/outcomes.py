"""What a call in PyTorch leaves behind, and a quick comparison of two such outcomes.

It serves where both sides run the same operators, or where a suspect is to be found. The judge has the last word.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from inspector.bridge.inductor.copies import address_of, in_modes, is_plain, unobserved, writable
from inspector.bridge.inductor.log import GraphCall
from inspector.debug.numerics.noise import least_scales

_SIMPLE = (bool, int, float, complex, str, type(None))
_DEPTH = 8
_SHORT_SUM, _MOST_SLACK = 256, 30
"""Generated code adds in plain order, so where a sum is longer than this, up to so many times more is allowed."""
_SHARE_OF_DIGITS = 0.6
"""How many of an element's digits, or of a typical element's, must agree: to 7e-5 in float32, and 0.05 in bfloat16."""


class Difference(NamedTuple):
    size: float
    """As a multiple of what rounding could explain; infinite where more than numbers differ."""
    text: str
    expected: Any = None
    actual: Any = None


@dataclass
class Outcome:
    values: dict[str, Any]
    """Tensors and numbers, by where they were found."""
    sharing: dict[str, str]
    """For each tensor, the first one that is in the same storage."""

    @staticmethod
    def of(**groups: Any) -> "Outcome":
        """It takes no copies, so nothing may write to these tensors afterwards."""
        values = {name: leaf for kind, group in groups.items() for name, leaf in leaves(group, kind)}
        tensors = ((name, value) for name, value in values.items() if is_plain(value) and value.numel())
        first: dict[int, str] = {}
        return Outcome(values, {name: first.setdefault(address_of(value), name) for name, value in tensors})

    def copied(self) -> "Outcome":
        with unobserved():
            copies = {name: _dense(value) for name, value in self.values.items() if isinstance(value, torch.Tensor)}
        return Outcome(self.values | copies, self.sharing)

    def without(self, kind: str) -> "Outcome":
        return Outcome({name: each for name, each in self.values.items() if not name.startswith(kind)}, self.sharing)

    def difference(self, actual: "Outcome", longest_sum: int | None = None) -> Difference | None:
        """The largest, unless rounding could explain it."""
        found = self.largest_difference(actual, longest_sum)
        return found if found.size > 1 else None

    def largest_difference(
        self, actual: "Outcome", longest_sum: int | None = None, is_strict: bool = False
    ) -> Difference:
        """A sum is taken to be as long as the largest tensor, unless that is known.

        Any tensor may have come through the coarsest float type, and a half-precision one through many roundings. With
        `is_strict` neither is allowed for, and a faint channel is on its own scale, so that what agrees is right.
        """
        found, tensors = [Difference(0.0, "")], [v for v in self.values.values() if isinstance(v, torch.Tensor)]
        if longest_sum is None:
            longest_sum = max((each.numel() for each in tensors), default=0)
        in_float32 = min(max(longest_sum / _SHORT_SUM, 1), _MOST_SLACK)
        coarsest = max((_epsilon(each) for each in tensors if each.is_floating_point()), default=0.0)

        def share(own: float) -> float:
            rounding = own if is_strict else max(coarsest, own) ** _SHARE_OF_DIGITS
            return float(max(rounding, in_float32 * min(own, 2**-23) ** _SHARE_OF_DIGITS))

        for name in self.values | actual.values:
            if name not in self.values or name not in actual.values:
                return Difference(torch.inf, f"{name} is {'missing' if name in self.values else 'new'}")
            size, text = _compared(self.values[name], actual.values[name], share, is_strict)
            found.append(Difference(size, f"{name} {text}", self.values[name], actual.values[name]))
            if actual.sharing.get(name, name) != name and self.sharing.get(name) == name:
                found.append(Difference(torch.inf, f"{name} shares memory with {actual.sharing[name]}"))
        return max(found, key=lambda difference: difference.size)


def _epsilon(tensor: Any) -> float:
    return float(torch.finfo(tensor.dtype).eps)


def rerun(function: Callable[..., Any], call: GraphCall) -> GraphCall | None:
    """The call of another graph on copies of the same inputs; None if that raises."""
    inputs = writable(call.inputs, requires_grad=False)
    try:
        with in_modes(call.modes):
            return replace(call, results=list(function(*inputs)), inputs_after=inputs)
    except Exception:
        return None


def gap(reference: GraphCall, candidate: GraphCall, longest_sum: int | None = None, is_strict: bool = False) -> float:
    """Above 1, it is more than rounding could explain."""
    expected, actual = (Outcome.of(input=each.inputs_after, output=each.results) for each in (reference, candidate))
    return expected.largest_difference(actual, longest_sum, is_strict).size


def leaves(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The tensors and numbers in containers and in plain objects, such as a cache of keys and values."""
    if isinstance(value, (torch.Tensor, *_SIMPLE)):
        yield name, value
    elif depth < _DEPTH and not callable(value):
        held = value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", {})
        for key, item in held.items() if isinstance(held, Mapping) else enumerate(held):
            yield from leaves(item, f"{name}{'.' if depth else ' '}{key}", depth + 1)
        if type(value).__module__ == "numpy" and getattr(value.dtype, "kind", "") in tuple("biufc"):
            yield name, torch.tensor(value.copy())


def _dense(tensor: Any) -> Any:
    tensor = tensor.detach()
    if tensor.is_nested:
        return torch.cat([part.flatten() for part in tensor.unbind()])
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense().clone()


def _compared(expected: Any, actual: Any, share: Callable[[float], float], is_strict: bool) -> tuple[float, str]:
    """`share` gives the part of an element, and of a typical one, by which floats of some spacing may differ."""
    if _described(expected) != _described(actual):
        return torch.inf, f"is {_described(actual)}, not {_described(expected)}"
    if isinstance(expected, float):
        expected, actual = torch.tensor(expected), torch.tensor(actual)
    if not isinstance(expected, torch.Tensor):
        return (0.0 if expected == actual else torch.inf), f"is {actual!r}, not {expected!r}"
    with unobserved():
        if expected.is_meta or torch.equal(expected, actual):
            return 0.0, ""
        if not (expected.is_floating_point() or expected.is_complex()):
            return torch.inf, f"differs in {int((expected != actual).sum()):,} of {expected.numel():,} elements"
        wide = torch.complex128 if expected.is_complex() else torch.float64
        want, got = expected.to(wide), actual.to(wide)
        gap = (got - want).abs().nan_to_num(torch.inf, torch.inf)
        gap = gap.masked_fill((want == got) | (want.isnan() & got.isnan()), 0)
        size = want.abs().nan_to_num(0.0, 0.0)
        typical = size.new_tensor(least_scales(size.numpy(force=True), gap.numpy(force=True), is_strict))
        allowed = share(_epsilon(expected)) * (size + typical)
        ratios = (gap / allowed).flatten().nan_to_num(0.0, torch.inf)
        worst = int(ratios.argmax())
        pair = got.flatten()[worst].item(), want.flatten()[worst].item()
    return float(ratios[worst]), "has {:.6g} in place of {:.6g}".format(*pair)


def _described(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    return type(value).__name__
