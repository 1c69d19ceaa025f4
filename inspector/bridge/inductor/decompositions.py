"""The graphs that lie between AOT's trace with no operator decomposed and the one that it really made.

PyTorch decomposes while it traces, so only the last of them ever exists. Each other one is that graph with the
operators that are still to be decomposed put back in place of what they became.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx

from inspector.bridge.inductor.log import Decomposition
from inspector.bridge.inductor.snapshots import Ref, Snapshot, Statement, alias, call, changed_keys

_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_INHERITED = ("stack_trace", "nn_module_stack", "fwd_nn_module_stack", "from_node", "source_fn_stack", "seq_nr")


class _NotInTheGraph(Exception):
    pass


def undone(
    traced: Snapshot, final: Snapshot, decompositions: Sequence[Decomposition]
) -> Iterator[tuple[Decomposition | None, str | None, Snapshot]]:
    """The graph with none of them made, and then the graph after each, with the key of the operator that it took.

    `traced` still has the dead nodes that `final` lacks. A decomposition comes before those inside it.
    """
    used = {operand for statement in final.values() for operand in statement.operands}
    roots = [key for key in final if key not in used and key in traced]
    plan = _Plan(traced)
    whole = [(each, plan.add(each, number)) for number, each in enumerate(decompositions)]
    snapshot = plan.snapshot(roots)
    yield None, None, snapshot
    for decomposition, key in whole:
        if key:
            plan.expand(key)
        if key in snapshot or decomposition.is_left_out:
            snapshot = plan.snapshot(roots)
            yield decomposition, key, snapshot


class _Plan:
    def __init__(self, traced: Snapshot) -> None:
        self._traced, self._now = traced, dict(traced)
        self._places = {key: float(index) for index, key in enumerate(traced)}
        self._stand_ins: dict[str, list[tuple[str, Statement]]] = defaultdict(list)
        """For each result, what stands for it while an operator is whole; the outermost operator's comes first."""
        self._results: dict[str, list[str]] = {}
        self._rerouted: dict[str, tuple[str, str]] = {}
        """For an operator that became nothing: its operand, and the one statement that read its result."""
        self._users: dict[str, list[str]] = defaultdict(list)
        self._symbols: dict[Any, str] = {}
        self._order: list[str] = []
        self._reroutings: dict[tuple[Statement, str], Statement] = {}
        self._needed: Snapshot = {}
        self._readers: Counter[str] = Counter()
        for key, statement in traced.items():
            for operand in statement.operands:
                self._users[operand].append(key)
            if isinstance(statement.value, _SYMBOLS):
                self._symbols.setdefault(statement.value.node.expr, key)

    def add(self, made: Decomposition, number: int) -> str | None:
        """Put an operator back, and give its key. One whose operands or results cannot be found stays decomposed."""
        results = [key for key in made.results if key in self._traced]
        start = self._places.get(made.last_before, 0.0)
        readers = [user for user in self._users.get(made.returned or "", ()) if self._places[user] > start]
        if not results and len(readers) != 1:
            return None
        try:
            args, kwargs = fx.node.map_aggregate((made.args, made.kwargs), self._operand)
        except _NotInTheGraph:
            return None
        key, origin = f"{number}:{made.operator.__name__.partition('.')[0]}", self._traced[(results or readers)[0]].meta
        meta = {name: origin[name] for name in _INHERITED if name in origin}
        self._now[key] = Statement("call_function", made.operator, args, kwargs, meta | {"val": made.values})
        self._places[key] = min(self._places[each] for each in results or readers) - 0.5
        self._results[key] = results
        for index, result in enumerate(made.results):
            if result in self._traced:
                is_one = isinstance(made.values, torch.Tensor)
                value = None if is_one else meta | {"val": made.values[index]}
                stand_in = alias(Ref(key)) if is_one else call(operator.getitem, Ref(key), index, meta=value)
                self._stand_ins[result].append((key, stand_in))
                self._now[result] = self._stand_ins[result][0][1]
        if not results and made.returned:
            self._rerouted[key] = made.returned, readers[0]
        return key

    def _operand(self, leaf: Any) -> Any:
        if isinstance(leaf, _SYMBOLS):
            expression = leaf.node.expr
            if expression.is_Integer:
                return int(expression)
            leaf = Ref(self._symbols.get(expression, ""))
        if isinstance(leaf, torch.Tensor) or (isinstance(leaf, Ref) and leaf.key not in self._traced):
            raise _NotInTheGraph
        return leaf

    def expand(self, key: str) -> None:
        self._rerouted.pop(key, None)
        for result in self._results[key]:
            left = self._stand_ins[result] = [each for each in self._stand_ins[result] if each[0] != key]
            self._now[result] = left[0][1] if left else self._traced[result]

    def snapshot(self, roots: list[str]) -> Snapshot:
        now = dict(self._now) if self._rerouted else self._now
        for key, (operand, reader) in self._rerouted.items():
            if (known := (now[reader], key)) not in self._reroutings:
                self._reroutings[known] = now[reader].mapped(lambda ref: Ref(key) if ref.key == operand else ref)  # noqa: B023
            now[reader] = self._reroutings[known]
        gained: list[str] = []
        if not self._order:
            self._order = sorted(now, key=self._places.__getitem__)
            gained = [*roots, *(key for key, each in now.items() if each.op == "placeholder")]
        self._keep_needed(now, gained)
        keys = list(filter(self._needed.__contains__, self._order))
        return dict(zip(keys, map(now.__getitem__, keys), strict=True))

    def _keep_needed(self, now: Snapshot, gained: list[str]) -> None:
        """Readers are counted, so that a step costs what it changed. `gained` has the keys that got one more."""
        lost: list[str] = []
        for key in changed_keys(self._needed, now):
            gained += now[key].operands
            lost += self._needed[key].operands
            self._needed[key] = now[key]
        for key in gained:
            self._readers[key] += 1
            if self._readers[key] == 1:
                self._needed[key] = now[key]
                gained += now[key].operands
        for key in lost:
            self._readers[key] -= 1
            if not self._readers[key]:
                lost += self._needed.pop(key).operands
