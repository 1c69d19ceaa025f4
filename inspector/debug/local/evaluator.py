"""Computing terms on demand, in bounded memory."""

from collections import Counter, OrderedDict
from collections.abc import Hashable
from typing import Any

from inspector.debug.local.terms import Term, Terms, ancestry
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in
from inspector.runtime.running import RunSettings

_KEPT_BYTES = 320 << 20
_RECENT_BYTES = 128 << 20
_RECENT_VALUES = 8
"""There is room for this many of the largest value, or a residual block would compute its input over and over."""


class Evaluator:
    """It keeps values from the runs while there is room, and those last asked for. None may be written to."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings, self.terms = settings, Terms()
        self.measured: dict[Hashable, Any] = {}
        """What was worked out from the values of some terms, by those terms. It outlives the values."""
        self._kept: dict[Term, Tensor] = {}
        self._recent: OrderedDict[Term, tuple[Any, int]] = OrderedDict()
        self._kept_bytes = self._recent_bytes = self._largest = 0

    def keep(self, term: Term, tensor: Tensor, always: bool = False) -> None:
        """Take a run's fresh result without copying it. If the run writes to it later, that makes the copy."""
        size = tensor.storage.data.size
        if term not in self._kept and (always or self._kept_bytes + size <= _KEPT_BYTES):
            kept = self._kept[term] = tensor.strided(tensor.sizes, tensor.strides)
            kept.storage = tensor.storage.fork()
            tensor.storage.data = kept.storage.data
            self._kept_bytes += size

    def value(self, term: Term) -> Any:
        if self._is_known(term):
            return self._known(term)
        needed = ancestry([term], self._is_known)
        uses = Counter(each for user in needed for each in user.inputs)
        values = {each: self._known(each) for each in uses if self._is_known(each)}
        for each in needed:
            assert each.operation is not None
            value = values[each] = each.operation.apply(each.arguments_with(values.__getitem__), self.settings, None)
            each.describe(value)
            self._remember(each, value, [values[given] for given in each.inputs])
            for given in each.inputs:
                uses[given] -= 1
                if not uses[given]:
                    del values[given]
        return values[term]

    def _is_known(self, term: Term) -> bool:
        return term.operation is None or term in self._kept or term in self._recent

    def _known(self, term: Term) -> Any:
        if term in self._recent:
            self._recent.move_to_end(term)
            return self._recent[term][0]
        return self._kept[term] if term.operation else term.held

    def _remember(self, term: Term, value: Any, inputs: list[Any]) -> None:
        own = {tensor.storage for tensor in tensors_in([value])} - {tensor.storage for tensor in tensors_in(inputs)}
        size = sum(storage.data.size for storage in own)
        self._recent[term] = value, size
        self._recent_bytes += size
        self._largest = max(self._largest, 0 if term.is_fixed else size)
        while self._recent_bytes - size > max(_RECENT_BYTES, _RECENT_VALUES * self._largest):
            self._recent_bytes -= self._recent.popitem(last=False)[1][1]
