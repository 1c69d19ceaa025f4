"""What is written on an item, and how much room that takes."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from inspector.errors import counted
from inspector.ir.families import short_name
from inspector.ir.graph import Node
from inspector.layout.families import BY_IMPORTANCE, colour_group
from inspector.layout.folding import repeats
from inspector.layout.frames import Frame
from inspector.layout.items import Item, Kind
from inspector.layout.runs import MASKS, ROTARY
from inspector.layout.wording import Field, fields, formula_of, port_names, shortened, subscript_of

TITLE_SIZE, SMALL_SIZE, PORT_SIZE = 13, 11, 12
HEADER, LINE, MARGIN, FIELD_GAP, CHEVRON = 26, 15, 10, 10, 13
PILL_HEIGHT, BOX_HEADER = 22, 22
_WIDEST_LINE, _MOST_LINES, _WIDTH_STEP, _WIDEST_BRIEF = 204, 3, 16, 64
_TELLING = ("layer", "norm", "pool", "activation", "quantize")
"""The groups of operators that say what a box is about, as `mul` does not."""

# Widths in ems, near enough to those of the common sans-serif faces. The painter shortens what still does not fit.
_EMS = {**dict.fromkeys("ijl.,:;|!' ", 0.28), **dict.fromkeys('ftrI[]()"-·', 0.34), **dict.fromkeys("mwMW%…", 0.9)}


class Card(NamedTuple):
    title: str
    caption: str
    lines: tuple[tuple[Field, ...], ...]
    family: str
    width: float
    height: float
    ports: tuple[str, ...] = ()
    """The names of its item's inputs, if they need any."""


@lru_cache(maxsize=8192)
def text_width(text: str, size: int = SMALL_SIZE) -> float:
    """Titles are bold."""
    ems = sum(_EMS.get(c) or (1.0 if c > "\u2e80" else 0.7 if c.isupper() else 0.57) for c in text)
    return ems * size * (1.08 if size == TITLE_SIZE else 1)


def operator_name(kind: str) -> str:
    return short_name(kind)


def card_of(item: Item) -> Card:
    """The card of an operator, a pill or a closed box."""
    if item.kind is Kind.OPERATOR:
        assert item.node and item.frame
        card = _operator_card(item, _name(item), item.name, 0)
        if ports := port_names(item.node, item.frame, item.inputs):
            width = max(card.width, _rounded(port_spacing(ports) * (len(ports) - 1) + 2 * MARGIN))
            return card._replace(ports=ports, width=width)
        return card
    if item.kind in (Kind.INPUT, Kind.OUTPUT, Kind.PILL):
        return _pill(item.name, item.detail, "other", 0)
    if item.kind is Kind.CHECK:
        return _pill("check", "", "control", CHEVRON)
    if item.kind is Kind.RUN:
        return _run_card(item)
    if is_leftover(item):
        asks_rank = ("aten::dim", 0) in item.operators()
        return _pill("rank check" if asks_rank else "check", "", "control", CHEVRON)
    return _summary(item)


@lru_cache(maxsize=1024)
def port_spacing(names: tuple[str, ...]) -> float:
    """Two names stand outside their wires, but of more, some stand between."""
    return round(max(text_width(name, PORT_SIZE) for name in names)) + 11 if len(names) > 2 else 0


def is_leftover(box: Item) -> bool:
    """Whether a box has lost its operator, as a batch norm does to a fold, and only checks its input."""
    if box.outputs or box.weight or box.kind not in (Kind.MODULE, Kind.CALL):
        return False
    return any(item.kind is Kind.CHECK for item in box.walk())


def header_of(item: Item) -> Card:
    """The words along the top of an open box."""
    family = "module" if item.kind in (Kind.MODULE, Kind.CALL, Kind.RUN) else "control"
    return Card(
        shortened(item.name), shortened(_stack_text(item) if repeats(item) else item.detail), (), family, 0, BOX_HEADER
    )


def main_operator(box: Item) -> Item | None:
    """What a box is mostly about: a convolution before a norm, and that before an activation."""
    if not box.children:
        return box if box.kind is Kind.OPERATOR and box.weight else None
    if (kind := _main_kind(box)) is None:
        return None
    for child in box.children:
        if child.children and (kind, 1) in child.operators():
            return main_operator(child)
        if child.kind is Kind.OPERATOR and child.weight and child.node and child.node.kind == kind:
            return child
    return None


def _main_kind(box: Item) -> str | None:
    kinds = [kind for kind, weight in dict.fromkeys(box.operators()) if weight]
    return min(kinds, key=lambda kind: BY_IMPORTANCE.index(colour_group(kind)), default=None)


def _name(operator: Item) -> str:
    assert operator.node
    return operator_name(operator.node.kind)


def _group(operator: Item) -> str:
    assert operator.node
    return colour_group(operator.node.kind)


def _operator_card(operator: Item, title: str, caption: str, indent: int) -> Card:
    assert operator.node and operator.frame
    family = _group(operator) if operator.weight or _group(operator) == "quantize" else "other"
    shown = fields(operator.node, operator.frame)
    if not caption and not operator.node.attributes and (brief := _brief(operator.node, operator.frame, shown, family)):
        return _card(title, brief, (), family, indent)
    return _card(title, caption, tuple(shown), family, indent)


def _brief(node: Node, frame: Frame, shown: list[Field], family: str) -> str:
    """The arguments of a small operator in so few letters that they fit beside its name."""
    brief = subscript_of(node, frame)
    if not brief and len(shown) == 1:
        text = " ".join(shown[0])
        brief = formula_of(node, frame) or (text if family == "shape" and text_width(text) <= _WIDEST_BRIEF else "")
    return brief


def _stack_text(box: Item) -> str:
    return f"{len(box.children)} × {box.children[0].detail}"


def _run_card(run: Item) -> Card:
    if run.name == MASKS:
        return _card(run.name, "", (Field(counted(len(run.children), "node"), ""),), "other", CHEVRON)
    if " " not in run.name:
        return _operator_card(run.children[-1], run.name, "", CHEVRON)
    return _card(run.name, "", (), "math" if run.name == ROTARY else "shape", CHEVRON)


def _summary(box: Item) -> Card:
    """One of PyTorch's own modules shows its main operator's arguments; any other box, what it holds."""
    title, caption = (box.detail, box.name) if box.kind is Kind.MODULE and box.detail else (box.name, box.detail)
    if box.is_library and (main := main_operator(box)):
        return _operator_card(main, title, caption, CHEVRON)
    operators, main_kind = box.operators(), _main_kind(box)
    shown = [Field(counted(len(operators), "node"), "")] if operators else []
    if main_kind and not box.is_aside and ((group := colour_group(main_kind)) in _TELLING or box.weight == 1):
        names: Counter[str] = Counter()
        for (kind, _), count in Counter(operators).items():
            if colour_group(kind) == group:
                names[operator_name(kind)] += count
        ((name, count),) = names.most_common(1)
        shown.insert(0, Field("", f"{count} × {name}" if count > 1 else name))
    if repeats(box):
        title, caption = _stack_text(box), box.name
    family = "control" if box.kind in (Kind.CONTROL, Kind.BRANCH) else "module"
    return _card(title, caption, tuple(shown), family, CHEVRON if box.children else 0)


@lru_cache(maxsize=8192)
def _card(title: str, caption: str, shown: tuple[Field, ...], family: str, indent: int) -> Card:
    # `ReLU relu` says one thing twice.
    is_echo = caption.replace("_", "").lower() == title.replace("_", "").lower()
    title, caption = shortened(title, 40), "" if is_echo else shortened(caption, 24)
    lines: list[list[Field]] = []
    widths: list[float] = []
    for field in shown:
        width = text_width(f"{field.name} {field.text}".strip())
        if lines and widths[-1] + FIELD_GAP + width <= _WIDEST_LINE:
            lines[-1].append(field)
            widths[-1] += FIELD_GAP + width
        elif len(lines) < _MOST_LINES:
            lines.append([field])
            widths.append(width)
        else:
            lines[-1].append(Field("…", ""))
            widths[-1] += FIELD_GAP + text_width("…")
            break
    heading = indent + text_width(title, TITLE_SIZE) + (FIELD_GAP + text_width(caption) if caption else 0)
    width = _rounded(max(heading, 60, *widths) + 2 * MARGIN)
    height = HEADER + (len(lines) * LINE + 7 if lines else 0)
    return Card(title, caption, tuple(map(tuple, lines)), family, width, height)


def _pill(title: str, caption: str, family: str, indent: int) -> Card:
    title, caption = shortened(title), shortened(caption)
    width = indent + text_width(title, TITLE_SIZE) + text_width(f" {caption}")
    return Card(title, caption, (), family, _rounded(width + 2 * MARGIN), PILL_HEIGHT)


def _rounded(width: float) -> float:
    """Widths come in steps, so that a small change of wording seldom moves a neighbour."""
    return -(-width // _WIDTH_STEP) * _WIDTH_STEP
