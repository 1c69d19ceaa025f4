"""Calls that are not of ATen operators, such as `torch.relu` or a submodule, as the ATen operators that they call.

A call is traced on examples. What it does must not rest on them, so it is traced again with each computed number and
each open size changed. A call whose trace changes in any way but by passing such a number on cannot be lowered.
"""

import sys
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from inspector.bridge.fx.examples import UNKNOWN, Autocast, Like, autocasting, example_of, faking, is_quantizing, made
from inspector.bridge.fx.symbols import flat, is_same, mapped

aten = torch.ops.aten


@dataclass(frozen=True)
class Slot:
    """One of the leaves of the call's arguments, or, counting on from those, of the traced operators' results."""

    index: int


class Traced(NamedTuple):
    operator: Any
    arguments: Any
    keywords: Any


@dataclass
class Trace:
    calls: list[Traced] = field(default_factory=list)
    examples: list[Any] = field(default_factory=list)
    """Of each call's result."""
    result: Any = UNKNOWN
    """It stays unknown if the call raised."""
    example: Any = UNKNOWN
    reads_data: bool = False
    """Whether Python was given the contents of a tensor, and did more than return them."""

    @property
    def sizes_rest_on_data(self) -> bool:
        """Of an operator that is not PyTorch's own, that cannot be ruled out."""
        operators = [call.operator for call in self.calls]
        return self.reads_data or any(
            torch.Tag.dynamic_output_shape in each.tags or each.namespace not in ("aten", "quantized")
            for each in operators
        )


def trace_on_examples(function: Callable[[Sequence[Any]], Any], leaves: Sequence[Any], regions: Autocast) -> Trace:
    """`function` takes the leaves of the call's arguments."""
    if any(isinstance(leaf, Like) and not leaf.can_be_fake for leaf in leaves):
        return Trace()
    with faking(regions):
        return _trace(function, made(list(leaves)), is_fake=True)


def trace_on_data(function: Callable[[Sequence[Any]], Any], leaves: Sequence[Any], regions: Autocast) -> Trace:
    with torch.inference_mode(), autocasting(regions), torch.random.fork_rng(devices=[]):
        return _trace(function, [leaf.clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves])


def _trace(function: Callable[[Sequence[Any]], Any], leaves: Sequence[Any], is_fake: bool = False) -> Trace:
    tracer = _Tracer(leaves, is_fake)
    trace = tracer.trace
    try:
        with tracer:
            result = function(leaves)
    except Exception:
        return trace
    if isinstance(result, torch.Size):
        result = tuple(result)
    elif type(result).__module__ == "torch.return_types":
        result = namedtuple("Results", result.__match_args__)(*result)
    elif is_dataclass(result) and not isinstance(result, dict):
        held = {each.name: getattr(result, each.name) for each in fields(result)}
        result = namedtuple("Results", held, rename=True)(*held.values())
    trace.example, trace.result = example_of(result), tracer.slots(result)
    if tracer.numbers == 1 and tracer.last is not None and is_same(tracer.last, result):
        trace.result = Slot(tracer.count - 1)
    else:
        trace.reads_data = tracer.numbers > 0
    return trace


class _Tracer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, leaves: Sequence[Any], is_fake: bool) -> None:
        super().__init__()
        self.trace, self._is_fake = Trace(), is_fake
        self.count, self.numbers = 0, 0
        self.last: Any = None
        self._slots: dict[int, tuple[Any, Slot]] = {}
        self._bind(leaves)

    def _bind(self, result: Any) -> None:
        for leaf in flat(result):
            if isinstance(leaf, torch.Tensor):
                self._slots[id(leaf)] = leaf, Slot(self.count)
            self.count += 1

    def slots(self, given: Any) -> Any:
        return mapped(given, lambda leaf: self._slots[id(leaf)][1] if id(leaf) in self._slots else leaf)

    def __torch_dispatch__(self, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if function is torch.ops.prim.device.default:  # A fake tensor is asked for its device.
            return function(*arguments, **keywords)
        if self._is_fake and is_quantizing(function):
            raise NotImplementedError
        # A tensor that Python has just made is a constant here, and each call must get its own.
        recorded = aten.clone.default if function is aten.lift_fresh.default else function
        self.trace.calls.append(Traced(recorded, self.slots(arguments), self.slots(keywords)))
        if self._is_fake and function._schema.is_mutable:  # The fake mode would really write to a module's buffer.
            arguments, keywords = mapped((arguments, keywords), _without_data)
        result = function(*arguments, **keywords)
        self.trace.examples.append(example_of(result))
        self.last = result if isinstance(result, int | float | complex) else None
        self.numbers += self.last is not None
        self._bind(result)
        return result


def _without_data(leaf: Any) -> Any:
    return made(example_of(leaf)) if type(leaf) in (torch.Tensor, torch.nn.Parameter) else leaf


def generalized(
    trace: Trace, retrace: Callable[[Sequence[Any]], Trace], leaves: Sequence[Any], open_sizes: Sequence[Any]
) -> Trace | None:
    """The trace with a slot wherever it passes a computed number on, or None if it rests on the examples.

    `open_sizes` has, for each leaf, True for a computed number, or for a tensor the dimensions whose sizes vary.
    """
    steps: Any = [*((call.arguments, call.keywords) for call in trace.calls), trace.result]
    constants = list(flat(steps))
    probes = [(index, _other(leaves[index])) for index, is_open in enumerate(open_sizes) if is_open is True]
    changed = [[*leaves[:index], other, *leaves[index + 1 :]] for index, other in probes]
    if any(is_open and is_open is not True for is_open in open_sizes):
        changed.append(list(map(_doubled, leaves, open_sizes)))
    wanted = list(constants)
    for number, other_leaves in enumerate(changed):
        found = _constants_of(retrace(other_leaves), trace)
        if found is None or len(found) != len(constants):
            return None
        for position, (old, new) in enumerate(zip(constants, found, strict=True)):
            if is_same(old, new) or (isinstance(old, torch.Tensor) and _same_tensors(old, new)):
                continue
            if number < len(probes) and _follows((old, new), (leaves[probes[number][0]], probes[number][1])):
                wanted[position] = Slot(probes[number][0])
            elif number < len(probes) or not isinstance(wanted[position], Slot):
                return None
    replacements = iter(wanted)
    *calls, result = mapped(steps, lambda _: next(replacements))
    traced = [Traced(call.operator, *given) for call, given in zip(trace.calls, calls, strict=True)]
    return Trace(traced, trace.examples, result, trace.example)


def _constants_of(probe: Trace, trace: Trace) -> list[Any] | None:
    """A probe may raise in its last operator, whose arguments have been seen by then."""
    if [call.operator for call in probe.calls] != [call.operator for call in trace.calls]:
        return None
    result = probe.result
    if result is UNKNOWN:
        if not all(leaf is None or isinstance(leaf, Slot) for leaf in flat(trace.result)):
            return None
        result = trace.result
    return list(flat([*((call.arguments, call.keywords) for call in probe.calls), result]))


def _follows(seen: tuple[Any, Any], given: tuple[Any, Any]) -> bool:
    return all(isinstance(each, int | float) for each in seen) and seen == given


def _same_tensors(a: Any, b: Any) -> bool:
    is_real = type(a) is type(b) is torch.Tensor
    return is_real and a.shape == b.shape and torch.equal(a, b)


def _other(number: Any) -> Any:
    return not number if isinstance(number, bool) else number + 1 if number < sys.maxsize else number - 1


def _doubled(leaf: Any, is_open: Any) -> Any:
    if is_open is True:
        return leaf * 2 if type(leaf) is int else leaf
    if not is_open:
        return leaf
    sizes = [max(size, 1) * 2 if dimension in is_open else size for dimension, size in enumerate(leaf.sizes)]
    return Like.contiguous(leaf.dtype, sizes, leaf.device)


@contextmanager
def state_kept(module: Any, contents: bool = False) -> Iterator[None]:
    """Whatever a call assigns in a module is put back, and with `contents` also what it writes to its buffers."""
    inners = list(module.modules()) if isinstance(module, torch.nn.Module) else []
    tables = [table for inner in inners for table in (vars(inner), inner._buffers, inner._parameters)]
    tables = [table for table in tables if isinstance(table, dict)]
    saved = [dict(table) for table in tables]
    held = (each for table in saved if contents for each in table.values() if type(each) is torch.Tensor)
    tensors = [(tensor, tensor.detach().clone()) for tensor in held]
    try:
        yield
    finally:
        for table, items in zip(tables, saved, strict=True):
            table.clear()
            table.update(items)
        for tensor, old in tensors:
            if tensor.shape != old.shape:
                tensor.data = old
            elif not torch.equal(tensor, old):
                tensor.data.copy_(old)
