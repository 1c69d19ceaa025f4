"""What a tooltip says about an item. Every word from a file is escaped."""

from html import escape

from inspector.errors import counted
from inspector.ir.graph import Value
from inspector.layout.frames import Frame, Literal
from inspector.layout.items import Item, Kind
from inspector.layout.wording import shortened, type_text, value_text
from inspector.ui.canvas.look import Look

_MOST_ROWS = 14


def tooltip(item: Item, look: Look) -> str:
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
    hints = ["Inside a call that is not inlined yet."] if item.calls else []
    hints += ["Double-click to open or close."] if item.is_foldable else []
    muted = f'style="color:{look.theme.muted}"'
    table = "".join(f"<tr><td {muted}>{_text(name)}&nbsp;&nbsp;</td><td>{_text(text)}</td></tr>" for name, text in rows)
    footer = f"<div {muted}>{' '.join(hints)}</div>" if hints else ""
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
