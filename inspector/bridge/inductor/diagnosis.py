"""When the last graph is right and its generated code is not: compiling again to find what is at fault.

The suspects are first the lowering patterns, which no graph can vouch for, and then ever fewer of the operators.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import fx

from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.conventions import input_keys
from inspector.bridge.inductor.copies import in_modes, is_plain, writable
from inspector.bridge.inductor.log import Change, Compilation, GraphCall, Kind, Switch
from inspector.bridge.inductor.running import Call, Recorded, record
from inspector.bridge.inductor.shadow import Shadow, module_of
from inspector.bridge.inductor.snapshots import OUTPUT, Ref, Snapshot, Statement, placeholders_of
from inspector.errors import InspectorError, counted

_MOST_TRIALS = 16


class Narrowed(NamedTuple):
    keys: list[str]
    """Of the fewest statements of Dynamo's graph that still go wrong."""
    reason: str
    listing: str


@dataclass
class Diagnosis:
    lowering: Switch | None = None
    narrowed: Narrowed | None = None


def diagnose(compilation: Compilation, call: GraphCall, narrows: bool) -> Diagnosis:
    trials = _Trials(compilation, call)
    whole = compilation.graph, call.inputs[: len(placeholders_of(compilation.graph))]
    changes = (event for stage in compilation.stages if stage.part != "backward" for event in stage.events)
    suspects = [
        each.switch._replace(graph=0)
        for each in changes
        if isinstance(each, Change) and each.kind is Kind.LOWERING and each.switch
    ]
    if suspects and trials.goes_wrong(*whole, suspects) is False and trials.goes_wrong(*whole):
        # The first whose presence makes it wrong, with all after it left out.
        good, bad = 0, len(suspects)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if trials.goes_wrong(*whole, suspects[middle:]) else (middle, bad)
        return Diagnosis(lowering=suspects[good]._replace(graph=compilation.number))
    return Diagnosis(narrowed=_narrowed(compilation, call, trials) if narrows else None)


class _Trials:
    def __init__(self, compilation: Compilation, call: GraphCall) -> None:
        self._options, self._modes = compilation.options, call.modes
        self._is_dynamic = any(isinstance(each.value, torch.SymInt) for each in compilation.graph.values())
        self.count = 0
        self.last_wrong: Recorded | None = None

    def goes_wrong(self, graph: Snapshot, arguments: Sequence[Any], left_out: Collection[Switch] = ()) -> bool | None:
        """Under plain `torch.compile`; None if it cannot be told."""
        self.count += 1
        model = torch.compile(module_of(graph), dynamic=self._is_dynamic or None)
        try:
            with in_modes(self._modes), hooks.with_options(self._options):
                recorded = record(Call(model, tuple(arguments), {}), generates_code=True, left_out=left_out)
        except InspectorError:
            return None
        if recorded.dynamo_error or any(each.has_failed for each in recorded.compilations):
            return None
        if recorded.end_difference:
            self.last_wrong = recorded
        return recorded.end_difference is not None


def _narrowed(compilation: Compilation, call: GraphCall, trials: _Trials) -> Narrowed | None:
    graph = compilation.graph
    kept = everything = [key for key, each in graph.items() if each.op.startswith("call") and _has_tensor(each)]
    values, limit = _values(compilation, call), trials.count + _MOST_TRIALS
    trials.last_wrong, length = None, len(kept) // 2
    while length and values and trials.count < limit:
        for rest in _without_runs(kept, length):
            if trials.count < limit and trials.goes_wrong(*_piece(graph, rest, values)):
                kept, length = rest, min(length, len(rest) // 2) * 2
                break
        length //= 2
    if not kept or (kept is everything and len(kept) > 8):
        return None
    names = ", ".join(_name(graph[key]) for key in kept[:8]) + ", …" * (len(kept) > 8)
    if trials.last_wrong is None:
        return Narrowed(kept, f"It takes {counted(len(kept), 'operator')} to go wrong: {names}.", "")
    made = trials.last_wrong.compilations
    code = "\n\n".join(text for each in made for text in (each.code.strip(), *each.generated.values()))
    reason = f"Of {len(everything):,} operators, {len(kept):,} compiled alone still go wrong: {names}."
    return Narrowed(
        kept, reason, f"# The fewest operators that go wrong, and their code.\n{code}\n# The whole graph's."
    )


def _without_runs(keys: list[str], length: int) -> list[list[str]]:
    """With each run of that length dropped in turn, the last first; and for a half, the middle half alone."""
    starts = reversed(range(0, len(keys) - length + 1, length))
    middle = [keys[length // 2 : length // 2 + length]] if length > 1 and length == len(keys) // 2 else []
    return [keys[:start] + keys[start + length :] for start in starts] + middle


def _has_tensor(statement: Statement) -> bool:
    """Sizes and changes of mode are part of every piece that needs them. A write to an item has no value."""
    leaves = torch.utils._pytree.tree_leaves(statement.value)
    return any(isinstance(leaf, torch.Tensor) for leaf in leaves) or _name(statement) == "setitem"


def _name(statement: Statement) -> str:
    return str(getattr(statement.target, "__name__", statement.target))


def _values(compilation: Compilation, call: GraphCall) -> dict[str, Any]:
    """Each statement's value as it was made, in eager PyTorch."""
    shadow, values = Shadow(), dict(zip(input_keys(compilation), call.inputs, strict=True))
    shadow.update(compilation.graph)

    class Keeping(fx.Interpreter):  # type: ignore[misc]
        def run_node(self, n: Any) -> Any:
            value = super().run_node(n)
            kept = fx.node.map_aggregate(value, lambda leaf: writable([leaf.detach()])[0] if is_plain(leaf) else leaf)
            values.setdefault(shadow.keys[n], kept)
            return value

    try:
        with in_modes(call.modes):
            Keeping(shadow.module).run(
                *writable(call.inputs[: len(placeholders_of(compilation.graph))], requires_grad=False)
            )
    except Exception:
        return {}
    return values


def _piece(graph: Snapshot, keys: list[str], values: dict[str, Any]) -> tuple[Snapshot, list[Any]]:
    """A graph of these statements alone, and its arguments. It returns what the others would have read."""
    modes = [key for key, each in graph.items() if _name(each).endswith(("_autocast", "_set_grad_enabled"))]
    inside = {*keys, *modes}
    inside |= {used for key in keys for used in graph[key].operands if graph[used].op == "get_attr"}
    given = list(dict.fromkeys(used for key in keys for used in graph[key].operands if used not in inside))
    read = {used for key, each in graph.items() if key not in inside for used in each.operands}
    results = [Ref(key) for key in keys if key in read and is_plain(values[key])]
    results = results or [Ref(key) for key in keys[-1:] if is_plain(values[key])]
    piece = {key: Statement("placeholder", key) for key in given} | {k: s for k, s in graph.items() if k in inside}
    piece[OUTPUT] = replace(graph[OUTPUT], args=(tuple(results),))
    return piece, [values[key] for key in given]
