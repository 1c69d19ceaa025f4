"""The listings of a text, sorted into graphs whose stages can be compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from inspector.errors import InspectorError, counted
from inspector.formats.printed import require_graph
from inspector.formats.printed.listings import Listing, find_listings
from inspector.formats.printed.samples import samples_for
from inspector.formats.printed.translation import Translation, translate
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.program import Program
from inspector.ir.types import TensorType
from inspector.ir.verifier import verify

_SEEDED = "Printed graphs have no weights, so every input is seeded and random."


class _Stage(NamedTuple):
    listing: Listing
    translation: Translation
    kept: slice


@dataclass
class _Graph:
    compile_id: str
    part: str
    stages: list[_Stage]
    why_apart: str = ""


@dataclass
class PrintedLog:
    """One graph of a text that has several listings."""

    graph: str
    program: Program
    _graphs: dict[str, _Graph] = field(repr=False)
    _notices: list[str]

    @property
    def summaries(self) -> dict[str, str]:
        return {name: _summary(graph) for name, graph in self._graphs.items()} if len(self._graphs) > 1 else {}

    def other(self, name: str) -> PrintedLog:
        return _opened(self._graphs, name, self._notices)

    def stages(self) -> Iterator[tuple[str, str | None, Program | None]]:
        """The title, the phase and the program of each. The first, and one that is as the one before, have none."""
        last = None
        for listing, _, kept in self._graphs[self.graph].stages:
            code = [line.strip() for line in listing.lines[1:] if line.strip()]
            is_new = last is not None and code != last
            yield _title(listing), listing.phase, translate(listing, kept).program if is_new else None
            last = code


def read_printed(text: str, entry: str | None = None) -> Program | PrintedLog:
    listings = find_listings(text)
    # A trace also has each graph as a runnable file, which repeats another listing without its types.
    listings = [each for each in listings if each.title != "fx_graph_runnable"] or listings
    if not listings:
        raise InspectorError("this looks like a printed FX graph, but its `def forward` cannot be found")
    graphs, notices, errors = list[_Graph](), list[str](), list[InspectorError]()
    for listing in listings:
        try:
            _place(listing, _verified(translate(listing)), graphs)
        except InspectorError as error:
            errors.append(error)
            notices.append(f"Left out the listing at line {listing.first_line:,}: {error}.")
    if not graphs:
        raise errors[0]
    named = {str(number): graph for number, graph in enumerate(graphs, 1)}
    if entry in (None, "forward"):
        entry = next((name for name, graph in named.items() if len(graph.stages) > 1), "1")
    log = _opened(named, require_graph(entry, dict.fromkeys(named, "")), notices)
    return log if len(listings) > 1 else log.program


def _verified(translation: Translation) -> Translation:
    if flaw := verify(translation.program):
        raise InspectorError(f"the graph is not well formed: {flaw}")
    return translation


def _opened(graphs: dict[str, _Graph], name: str, notices: list[str]) -> PrintedLog:
    graph = graphs[name]
    made = translate(graph.stages[0].listing)
    program = made.program
    program.samples = samples_for(program.arguments, list(made.inputs.values()))
    program.notices += [*notices, *[_SEEDED] * (program.samples is not None)]
    for other in graphs.values():
        if other.why_apart:
            program.notices.append(f"{_named(other)} is not compared with the listing before it: {other.why_apart}.")
    return PrintedLog(name, program, graphs, notices)


def _place(listing: Listing, made: Translation, graphs: list[_Graph]) -> None:
    """Add it to the graph that it is the next stage of, or else start one."""
    mates = [graph for graph in graphs if graph.compile_id == listing.compile_id]
    title, names = listing.title.lower().replace("_", " "), list(made.inputs)
    part = "joint" if "aot joint" in title or title.startswith("joint") else "backward" if "backward" in title else ""
    # The listings after the partition do not say which half they are of, but they keep its inputs.
    if not part and any(graph.part == "backward" and list(graph.stages[-1][1].inputs) == names for graph in mates):
        part = "backward"
    earlier = next((graph for graph in reversed(mates) if graph.part == part), None)
    if earlier is None or _starts_again(earlier.stages[-1].listing, listing):
        graphs.append(_Graph(listing.compile_id, part, [_Stage(listing, made, slice(None))]))
    elif reason := _why_not_comparable(earlier.stages[0].translation, made):
        graphs.append(_Graph(listing.compile_id, part, [_Stage(listing, made, slice(None))], reason))
    else:
        earlier.stages.append(_Stage(listing, made, slice(len(earlier.stages[0].translation.results))))


def _starts_again(last: Listing, listing: Listing) -> bool:
    """A second run may have been logged to the same file."""
    return listing.phase == "dynamo" and last.phase not in ("dynamo", None)


def _why_not_comparable(first: Translation, later: Translation) -> str:
    if first.held != later.held:
        return "they hold other tensors, whose values are not printed"
    if [_outline(each.type) for each in first.inputs.values()] != [_outline(e.type) for e in later.inputs.values()]:
        return "they take other inputs"
    # A forward graph returns what it saves after the results, and written inputs in front of them.
    has_more = len(later.results) > len(first.results)
    pairs = zip(first.results, later.results, strict=False)
    if len(later.results) < len(first.results) or (has_more and not all(_may_be_alike(*pair) for pair in pairs)):
        return "they return other things"
    if has_more and _written(first) - _written(later):
        return "one returns what the other writes"
    if unknown := _unknown(first) or _unknown(later):
        return f"{unknown} cannot be run"
    return "they draw random numbers in other ways" if _random(first) != _random(later) else ""


def _outline(type_: types.Type) -> Any:
    return replace(type_, device=None, expressions=()) if isinstance(type_, TensorType) else type_


def _may_be_alike(a: Any, b: Any) -> bool:
    if not isinstance(a, Value) or not isinstance(b, Value):
        return isinstance(a, Value) == isinstance(b, Value)
    return types.TENSOR in (a.type, b.type) or _outline(a.type) == _outline(b.type)


def _written(made: Translation) -> set[int]:
    arguments = made.program.arguments
    return {at for at, value in enumerate(arguments) for user, p in value.uses if user.kind.endswith("_") and not p}


def _unknown(made: Translation) -> str:
    return next((node.kind for node in made.program.graph.walk() if node.kind.startswith("python::")), "")


def _random(made: Translation) -> Counter[str]:
    nodes = made.program.graph.walk()
    return Counter(node.kind for node in nodes if _draws(node))


def _draws(node: Any) -> bool:
    switches = [node.constant(name) for name in ("train", "p", "dropout_p") if node.has_argument(name)]
    is_tagged = node.schema is not None and "nondeterministic_seeded" in node.schema.tags
    return (is_tagged or "dropout" in node.kind) and not any(switch in (False, 0.0) for switch in switches)


def _title(listing: Listing) -> str:
    title = listing.title.lower() or f"line {listing.first_line}"
    return "dynamo's graph" if title.startswith("__compiled_fn") else title


def _named(graph: _Graph) -> str:
    return f"The listing at line {graph.stages[0].listing.first_line:,}"


def _summary(graph: _Graph) -> str:
    name = " ".join(filter(None, (graph.compile_id and f"[{graph.compile_id}]", graph.part)))
    first = graph.stages[0].listing
    return f"{name} {counted(len(graph.stages), 'listing')} from {_title(first)}, at line {first.first_line:,}".strip()
