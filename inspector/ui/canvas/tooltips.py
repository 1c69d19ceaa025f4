"""What a tooltip says about an item. Every word from a file is escaped."""

from collections.abc import Sequence
from html import escape

from inspector.errors import counted
from inspector.ir.graph import Value
from inspector.ir.journal import Refusal
from inspector.layout.frames import Frame, Literal, carried_by
from inspector.layout.items import Item, Kind
from inspector.layout.scene import Edge, Scene
from inspector.layout.wording import shortened, type_text, value_text
from inspector.ui.canvas.look import Look

_MOST_ROWS = 14


def tooltip(item: Item, look: Look, refusals: Sequence[Refusal] = ()) -> str:
    hints = [f"Not rewritten by {refusal.rule}. {refusal.reason}" for refusal in refusals[:3]]
    is_node = item.node is not None and item.kind in (Kind.OPERATOR, Kind.CONTROL, Kind.CHECK)
    title = item.node.kind if item.node and is_node else item.detail or item.name
    if item.kind in (Kind.INPUT, Kind.OUTPUT, Kind.PILL):
        title = item.name or item.detail
    rows = [("module", ".".join(item.scope))] if item.scope else []
    if item.node and item.frame:
        rows += _values(item, item.frame, look)
        rows += [("source", str(item.node.origin.source))] if item.node.origin.source else []
    if item.children:
        rows.append(("holds", counted(sum(inner.kind is Kind.OPERATOR for inner in item.walk()), "node")))
    if look.overlay and item.children:
        rows += [(swatch.label, counted(count, "node")) for swatch, count in look.shares(item)[:5]]
    elif look.overlay and (mark := look.mark_of(item)):
        rows.append((look.overlay.title.lower(), mark.swatch.label))
        hints += [mark.note] * bool(mark.note)
    hints += ["Inside a call that is not inlined yet."] if item.calls else []
    hints += ["Double-click to open or close. Z zooms to it, and M shows it alone."] if item.is_foldable else []
    return _card(title, rows, hints, look)


def wire_tooltip(scene: Scene, wire: int, look: Look) -> str:
    """A value's name and type, its producer, and each of its users with the argument that it is there."""
    edges, carried = scene.net(wire), scene.wires[wire].value
    value, label = look.program.values[carried_by(look.program, carried)[-1]], look.label_of(carried)

    def user(edge: Edge) -> str:
        card, inputs = scene.drawings[edge.target].card, scene.item(edge.target).inputs
        ports = dict(zip(inputs, card.ports, strict=False))
        return ", as ".join(filter(None, (card.title, ports.get(scene.wires[edge.wires[-1]].value))))

    rows = [("type", str(value.type)), *([("shape", label.text)] if label and not type_text(value.type) else [])]
    rows += [("from", scene.drawings[source].card.title) for source in dict.fromkeys(edge.source for edge in edges)]
    users = list({edge.target: user(edge) for edge in edges}.values())
    rows += [("to", text) for text in users[:_MOST_ROWS]]
    rows += [("", f"and {len(users) - _MOST_ROWS:,} more")] if len(users) > _MOST_ROWS else []
    mark = look.mark_on(carried)
    rows += [(look.overlay.title.lower(), mark.swatch.label)] if look.overlay and mark else []
    return _card(repr(value), rows, [mark.note] if mark and mark.note else [], look)


def _card(title: str, rows: list[tuple[str, str]], hints: list[str], look: Look) -> str:
    muted = f'style="color:{look.theme.muted}"'
    table = "".join(f"<tr><td {muted}>{_text(name)}&nbsp;&nbsp;</td><td>{_text(text)}</td></tr>" for name, text in rows)
    footer = "".join(f"<div {muted}>{escape(shortened(hint, 400))}</div>" for hint in hints)
    return f'<b>{_text(title)}</b><table style="white-space:pre">{table}</table>{footer}'


def _values(item: Item, frame: Frame, look: Look) -> list[tuple[str, str]]:
    def described(value: Value) -> str:
        found = frame.resolve(value)
        if isinstance(found, Literal):
            return value_text(found)
        label = look.labels.get(found)
        return f"%{value.name} : {value.type}" + (f"  {label.text}" if label and not type_text(value.type) else "")

    node = item.node
    assert node
    if item.is_parameter:
        return [("value", described(look.program.values[item.outputs[0][-1]]))]
    if item.kind is not Kind.OPERATOR:
        return []
    names = [argument.name for argument in node.schema.arguments] if node.schema else []
    inputs = enumerate(node.inputs[:_MOST_ROWS])
    rows = [(names[at] if at < len(names) else f"input {at}", described(value)) for at, value in inputs]
    return rows + [("result", described(value)) for value in node.outputs[:_MOST_ROWS]]


def _text(text: str) -> str:
    return escape(shortened(text, 90))
