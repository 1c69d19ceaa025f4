"""Known kinds of compiler bug that can be switched on. Each stands in for one piece of a sound pass's logic."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from inspector.deferred import Deferred
from inspector.errors import InspectorError, did_you_mean


class Fault(NamedTuple):
    summary: str
    sound: str
    """The function that it replaces, as `Deferred` names one."""
    mistake: str
    """The function of `mistakes` that it puts there."""


FAULTS = {
    "fp16-cast": Fault(
        "insert-quant-dequant casts weights and activations to half and back, so 65532 becomes infinity.",
        "passes.quantization.quant_dequant:to_float16",
        "cast_to_half_and_back",
    ),
    "shared-output-storage": Fault(
        "plan-memory gives all outputs of one node the same buffer.",
        "passes.planning.plan_memory:place_of",
        "place_of_first_output",
    ),
    "single-loop-sweep": Fault(
        "propagate-device visits a loop body once, and not until it is stable.",
        "passes.propagate_device:has_settled",
        "one_sweep_is_enough",
    ),
    "conv-suffix-match": Fault(
        "fold-conv-bn takes any class whose name ends in Conv2d for a float convolution, and adds a bias to it.",
        "passes.folding.modules:float_convolutions",
        "convolutions_by_suffix",
    ),
    "missing-alias-annotations": Fault(
        "Some views lose their (a), so dce removes writes through them.",
        "analysis.effects:true_schema",
        "schema_without_alias",
    ),
}


def require_faults(names: Iterable[str]) -> None:
    for name in names:
        if name not in FAULTS:
            hint = did_you_mean(name, list(FAULTS), "`inspector list` shows them")
            raise InspectorError(f"there is no fault called {name!r}{hint}")


def swaps_for(names: Iterable[str]) -> dict[Callable[..., Any], Callable[..., Any]]:
    """From each sound function that these faults replace to its mistake."""
    return {
        Deferred(fault.sound).__wrapped__: Deferred(f"passes.mistakes:{fault.mistake}").__wrapped__
        for fault in map(FAULTS.__getitem__, names)
    }
