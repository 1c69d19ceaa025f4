"""The alias overlay: sets of values that may share memory, what writes to each, and in which order."""

from collections.abc import Iterator

from inspector.analysis import effects
from inspector.analysis.alias_sets import AliasSet
from inspector.analysis.explanation import label
from inspector.errors import counted
from inspector.ir.graph import Node, Site, Value
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.overlays.marking import finished
from inspector.workspace.overlays.overlay import Link, Mark, Overlay, Swatch, Tone

_MOST_SETS_LISTED = 4


def by_alias_set(look: Look, anchor: Site | None) -> Overlay:
    sets, overlay = look.survey.alias_sets, Overlay("Alias set", dimmed="shares nothing")
    swatches = {it: Swatch(f"{it.name}: {_called(it.values[0])}", Tone.CATEGORY, it.number) for it in sets.sets}
    marks = {}
    for value, group in sets.set_of.items():
        is_certain = sets.is_certain(value)
        marks[value] = Mark(swatches[group], group.name + "?" * (not is_certain), hollow=not is_certain)
        overlay.hollow = overlay.hollow if is_certain else "may alias"
    for value in sets.set_of:
        # The list that `chunk` makes is no tensor, but the views come out of it.
        if value.node.kind == "prim::ListUnpack" and value.node.inputs[0].node.schema:
            marks[value.node.inputs[0]] = marks[value]
    overlay.legend = list(swatches.values())[:_MOST_SETS_LISTED]
    overlay.links = list(_writes(look, swatches))
    for group, accesses in _accesses(look).items():
        for number, (site, writes) in enumerate(accesses, 1) if any(writes for _, writes in accesses) else ():
            turn = Mark(swatches[group], f"{'W' if writes else 'R'}{number}", hollow=not writes)
            overlay.turns.setdefault(site, []).append(turn)
    more = len(sets.sets) - _MOST_SETS_LISTED
    notes = [f"And {counted(more, 'more set')}."] * (more > 0) + ["No two values can share memory."] * (not sets.sets)
    overlay.note = " ".join(notes + ["W1, R2, …: a set's writes and reads, in order."] * bool(overlay.turns))
    return finished(overlay, look, marks)


def _called(value: Value) -> str:
    """Its module, as names repeat in a model; else the name that the source gave it; else its operator."""
    name = value.name.partition(".")[0].lstrip("_")
    return value.node.origin.scope or (label(value.node) if not name or name.isdecimal() else name)


def _writes(look: Look, swatches: dict[AliasSet, Swatch]) -> Iterator[Link]:
    """From each node that writes to the value that first has the memory."""
    aliases, set_of = look.survey.aliases, look.survey.alias_sets.set_of
    for node, site in look.survey.sites.items():
        paths = (aliases.write_path(node, location) for location in aliases.written_by(node))
        owners = dict.fromkeys(path[-1] for path in paths if path)
        for owner in owners:
            if owner.node is not node and (target := look.site_of(owner)):
                swatch = swatches[set_of[owner]] if owner in set_of else None
                yield Link(site, target, "writes" if len(owners) == 1 else "may write", swatch)


def _accesses(look: Look) -> dict[AliasSet, list[tuple[Site, bool]]]:
    """For each set, the nodes that touch its memory, in program order, and whether each writes."""
    survey, found = look.survey, dict[AliasSet, list[tuple[Site, bool]]]()
    set_of = survey.alias_sets.set_of
    for node in survey.flat.program.graph.walk():
        written, touched = survey.aliases.written_by(node), dict[AliasSet, bool]()
        for value in _operands(node) if node.schema else ():
            if group := set_of.get(value):
                writes = any(location in written for location in survey.aliases.locations(value))
                if writes or _reads(node, value):
                    touched[group] = writes or touched.get(group, False)
        for group, writes in touched.items():
            found.setdefault(group, []).append((survey.sites[node], writes))
    return found


def _operands(node: Node) -> Iterator[Value]:
    for value in node.inputs:
        yield from value.node.inputs if value.node.kind == "prim::ListConstruct" else (value,)


def _reads(node: Node, value: Value) -> bool:
    """A view that is sure to be one reads no element, and nor does a question about sizes."""
    return node.kind not in _MEASURES and not any(effects.certain_base(output) is value for output in node.outputs)


_MEASURES = frozenset(
    {"aten::size", "aten::sym_size", "aten::dim", "aten::numel", "aten::stride", "aten::len", "aten::is_contiguous"}
    | {"prim::device", "prim::dtype", "aten::_assert_tensor_metadata"}
    | {"aten::chunk", "aten::split", "aten::split_with_sizes", "aten::unbind", "aten::tensor_split"}
)
