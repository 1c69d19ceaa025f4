"""Finding the fewest layers to keep in float, for a quantized program to reach a signal-to-noise ratio."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from inspector.errors import InspectorError, counted

Trial = Callable[[frozenset[str]], float]
"""The ratio in dB of the worst result, with these layers in float and the others quantized."""


@dataclass(frozen=True)
class FloatLayers:
    """The layers to keep in float. It prints as the code or the option that does so."""

    layers: tuple[str, ...]
    """Module paths, the noisiest first."""
    snr: float
    """The ratio in dB with them in float."""
    snr_before: float
    """With every layer quantized."""
    quantized: tuple[str, ...]
    """The other layers."""
    usage: str = ""

    def filter_fn(self, module: Any, name: str) -> bool:
        """For torchao's `quantize_`."""
        return name in self.quantized

    def node_filter(self, node: Any) -> bool:
        """For the `set_filter_function` of a PT2E quantizer."""
        paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
        return not paths or paths[-1] not in self.layers

    def __str__(self) -> str:
        if not self.layers:
            return f"No layer need stay in float: the ratio is {self.snr:.1f} dB."
        total = len(self.layers) + len(self.quantized)
        reached = f"raises the ratio from {self.snr_before:.1f} to {self.snr:.1f} dB"
        head = f"Keeping {len(self.layers):,} of {counted(total, 'layer')} in float {reached}:"
        return "\n".join([head, *(f"  {layer}" for layer in self.layers), "", self.usage]).rstrip()


def fewest_in_float(layers: Sequence[str], trial: Trial, min_snr: float) -> FloatLayers:
    """Take the noisiest layers until the ratio is reached, then give back each one that it is reached without."""
    trial, everything = cache(trial), frozenset(layers)
    if (best := trial(everything)) < min_snr:
        raise InspectorError(
            f"with every layer in float the ratio is only {best:.1f} dB, so {min_snr:g} dB is out of reach"
        )
    kept: list[str] = []
    ranked = _noisiest_first(layers, lambda group: _power(trial(everything - frozenset(group))))
    # The powers of independent noises add up, so a trial is worth making only once the rest should be quiet enough.
    left, wanted = _power(trial(frozenset())), _power(min_snr)
    while left > wanted:
        layer, power = next(ranked)
        kept.append(layer)
        left -= power
        if left <= 1.5 * wanted or len(kept) == len(layers):
            left = _power(trial(frozenset(kept)))
    for layer in reversed(kept.copy()):
        if trial(frozenset(kept) - {layer}) >= min_snr:
            kept.remove(layer)
    rest = tuple(layer for layer in layers if layer not in kept)
    return FloatLayers(tuple(kept), trial(frozenset(kept)), trial(frozenset()), rest)


def _power(snr: float) -> float:
    """Of the noise, beside a signal of 1. A result that is not finite counts as the worst there is."""
    return 10 ** (-max(snr, -300) / 10) if not math.isnan(snr) else 1e30


def _noisiest_first(layers: Sequence[str], power: Callable[[Sequence[str]], float]) -> Iterator[tuple[str, float]]:
    """Halving the noisiest group finds a few bad layers among many without trying each alone."""
    ticket = count()
    groups = [(-power(layers), next(ticket), layers)]
    while groups:
        negated, _, group = heapq.heappop(groups)
        if len(group) == 1:
            yield group[0], -negated
            continue
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            heapq.heappush(groups, (-power(half), next(ticket), half))
