"""What the Selection panel says of a box: a module, or a call."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from inspector.analysis.explanation import label
from inspector.errors import counted
from inspector.ir.graph import Site
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.layout.items import Item
from inspector.ui.panels.base import PagePanel
from inspector.ui.widgets.markup import Html, code, heading, join, paragraph, span, table
from inspector.workspace.engine.sites import maker_of
from inspector.workspace.tensors.stored import held_at

_MOST_ROWS = 12


def box_page(panel: PagePanel, box: Item) -> Iterator[Html]:
    session, inside = panel.session, [item for item in box.walk() if item.node and item.site and not item.children]
    yield paragraph(".".join(box.scope) or box.name or "The program", look="title")
    yield table(_facts(panel, box))
    for title, wires in (("Takes", box.inputs), ("Gives", box.outputs)):
        if rows := list(_values(panel, wires)):
            yield heading(title)
            yield table(rows[:_MOST_ROWS])
    kinds: dict[str, list[Site]] = defaultdict(list)
    for item in inside:
        if item.weight and item.node and item.site:
            kinds[label(item.node)].append(item.site)
    if kinds:
        yield heading("Operators")
        ranked = sorted(kinds.items(), key=lambda pair: -len(pair[1]))
        links = (join([f"{len(sites):,}", panel.node_link(kind, sites[0])], "&nbsp;") for kind, sites in ranked)
        yield paragraph(join(links, ", "))
    if not session.is_concealed and (rows := list(_history(panel, inside))):
        yield heading("History")
        yield table(rows[:_MOST_ROWS])


def _facts(panel: PagePanel, box: Item) -> Iterator[tuple[str, str]]:
    if box.detail:
        yield "class", panel.link(code(box.detail), partial(panel.session.show_panel, "module"))
    yield "operators", f"{box.weight:,}"
    held = held_at(panel.session.work.program.root, tuple(box.scope))
    if isinstance(held, Object) and (weights := [item for _, item in walk([held]) if isinstance(item, Tensor)]):
        yield "weights", f"{sum(each.numel for each in weights):,} numbers in {counted(len(weights), 'tensor')}"


def _values(panel: PagePanel, wires: tuple[Site, ...]) -> Iterator[tuple[str, str]]:
    program, insight = panel.session.work.program, panel.session.results.insight.latest
    for wire in wires:
        if maker := maker_of(program, wire):
            value, shape = program.values[wire[-1]], insight.labels.get(wire) if insight else None
            yield panel.node_link(code(repr(value)[:24]), maker), shape.text if shape else str(value.type)


def _history(panel: PagePanel, inside: list[Item]) -> Iterator[tuple[str, str]]:
    """For each pass, its steps and refusals on the nodes that are in the box now."""
    session, journal = panel.session, panel.session.work.journal
    nodes = {item.site[-1] for item in inside if item.site}
    steps = session.work.selection.steps_touching(nodes)
    for stage, count in Counter(map(journal.stage_of, steps)).items():
        first = next(number for number in steps if number > journal.passes[stage].start)
        yield journal.passes[stage].name, panel.step_link(counted(count, "step"), first)
    for stage, refusal in session.refusals.standing:
        if refusal.subject in nodes:
            link = panel.link(refusal.title, partial(session.show_refusal, refusal))
            yield journal.passes[stage].name, join([span("declined", "warning"), link], " ")
