"""What a region does, in words and in weights."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from inspector.analysis.explanation import label
from inspector.debug.graph_diff.contents import content_key
from inspector.debug.graph_diff.difference import Difference
from inspector.debug.graph_diff.regions import Region
from inspector.debug.graph_diff.substitutions import Doubt
from inspector.errors import counted
from inspector.ir import types
from inspector.ir.families import CONSTRUCTORS, UNPACKERS, Family, family_of
from inspector.ir.graph import DELEGATE, Node, Value
from inspector.ir.journal import TensorChange
from inspector.ir.tensor import Tensor
from inspector.passes.driver import title_of

_MOST_NAMED, _MOST_TENSORS = 6, 8


class Description(NamedTuple):
    title: str
    reason: str
    subject: int | None
    tensors: tuple[TensorChange, ...]


def describe(difference: Difference, region: Region) -> Description:
    """Ask before any region is applied."""
    old, new, substitutions = difference.old, difference.new, region.substitutions
    gone = _operators(old.in_order({node for each in substitutions for node in each.gone.nodes}))
    made = _operators(new.in_order({node for each in substitutions for node in each.made.nodes}))
    users = [difference.kept[user] for each in substitutions for user, _ in each.uses]
    arguments: dict[Node, list[str]] = {}
    tensors = []
    for each in sorted(substitutions, key=lambda each: [position for _, position in each.uses]):
        a, b = each.old, each.new
        if isinstance(a, Value) and isinstance(b, Value) and a.node in old.operands and each.doubt is not Doubt.NONE:
            user, position = each.uses[0]
            name = user.schema.arguments[position].name if user.schema and not user.schema.variadic else "operand"
            was, now = old.contents.held(a), new.contents.held(b) if b.node in new.operands else b
            if isinstance(now, Tensor):
                tensors.append(TensorChange(name, was if isinstance(was, Tensor) else None, now))
            is_short = not any(isinstance(side, Tensor | Value) or len(repr(side)) > 24 for side in (was, now))
            arguments.setdefault(difference.kept[user], []).append(f"{name} ({was!r} → {now!r})" if is_short else name)
    if not (gone or made or arguments) and all(each.doubt is Doubt.NONE for each in substitutions):
        return _equal_operands(region)
    sentences = [_exchange(gone, made, users)] if gone or made or not arguments else []
    sentences += _range(made)
    alike = Counter((label(node), _joined(arguments[node])) for node in old.in_order(arguments))
    for (name, what), count in list(alike.items())[:_MOST_NAMED]:
        sentences.append(f"{name} gets another {what}." if count == 1 else f"{count:,} × {name} get another {what}.")
    if len(alike) > _MOST_NAMED:
        sentences.append("Other nodes get other operands too.")
    subject = _principal(gone or old.in_order(arguments)) or _neighbour(difference, region, users)
    named = subject if gone or arguments else _principal(made) or subject
    title = title_of(named) if named else "results"
    tensors = tensors or _weights_of_twins(difference, gone, made)
    return Description(title, " ".join(sentences), subject.id if subject else None, tuple(tensors[:_MOST_TENSORS]))


def _equal_operands(region: Region) -> Description:
    ends = [(each.old, each.new) for each in region.substitutions]
    kinds = [(a.node.kind, b.node.kind) for a, b in ends if isinstance(a, Value) and isinstance(b, Value)]
    if ("prim::GetAttr", "prim::Constant") in kinds:
        reason = f"Constants take the place of attributes, in {counted(len(kinds), 'use')}."
        return Description("attributes become constants", reason, None, ())
    return Description(
        "equal operands", f"Equal operands take each other's place in {counted(len(kinds), 'use')}.", None, ()
    )


def _exchange(gone: list[Node], made: list[Node], users: list[Node]) -> str:
    if len(gone) == len(made) == 1 and gone[0].kind == made[0].kind and (changed := _attributes(gone[0], made[0])):
        return f"{label(made[0])} now has {_joined(changed)}."
    if gone and made and made[0].kind == DELEGATE:
        return f"Handed {listed(gone)} to {made[0].attributes.get('backend')}."
    if gone and made:
        return f"Replaced {listed(gone)} by {listed(made)}."
    if gone or made:
        return f"Removed {listed(gone)}." if gone else f"Inserted {listed(made)}."
    readers = [user for user in dict.fromkeys(users) if user.kind != "prim::Return"]
    return f"Gave {listed(readers)} other operands." if readers else "Other values are returned."


def _attributes(old: Node, new: Node) -> list[str]:
    """Those that the new node has otherwise, each with its value."""
    changed = [
        (name, held)
        for name, held in new.attributes.items()
        if content_key(held) != content_key(old.attributes.get(name))
    ]
    return [f"{name} = {_shown(held)}" for name, held in changed]


def _shown(held: object) -> str:
    if isinstance(held, Tensor) and held.numel and held.dtype.is_floating:
        return f"{counted(held.numel, 'number')} from {held.to_numpy().min():.3g} to {held.to_numpy().max():.3g}"
    return f"{held:.6g}" if isinstance(held, float) else repr(held)


def _range(nodes: list[Node]) -> list[str]:
    """What the one quantizing node among these can hold, if it has one scale."""
    names = "scale", "zero_point", "quant_min", "quant_max"
    grids = [node for node in nodes if family_of(node.kind) is Family.QUANTIZE and all(map(node.has_argument, names))]
    numbers: list[Any] = [grids[0].constant(name) for name in names] if len(grids) == 1 else [None]
    if not all(isinstance(number, int | float) for number in numbers):
        return []
    scale, zero_point, *ends = numbers
    low, high = ((end - zero_point) * scale for end in ends)
    return [f"It holds {low:.4g} to {high:.4g} in steps of {scale:.3g}."]


def _operators(nodes: list[Node]) -> list[Node]:
    """Without the packing and unpacking around them, unless that is all."""
    nodes = [node for node in nodes if node is not node.block.head and node is not node.block.tail]
    return [node for node in nodes if node.kind not in CONSTRUCTORS | UNPACKERS] or nodes


def _principal(nodes: list[Node]) -> Node | None:
    """The node that a reader would name the lot after."""

    def weight(node: Node) -> tuple[bool, bool, bool]:
        is_tensor = any(isinstance(value.type, types.TensorType) for value in node.outputs)
        family = family_of(node.kind)
        return bool(node.blocks), is_tensor and family is not Family.SHAPE, family not in (Family.MATH, Family.OTHER)

    return max(nodes, key=weight, default=None)


def _neighbour(difference: Difference, region: Region, users: list[Node]) -> Node | None:
    """For an insertion, the node whose result it takes, or else one that uses it."""
    makers = [leaf.node for each in region.substitutions if each.made.nodes for leaf in each.gone.leaves]
    return next((node for node in (*makers, *users) if node not in (node.block.head, node.block.tail)), None)


def _weights_of_twins(difference: Difference, gone: list[Node], made: list[Node]) -> list[TensorChange]:
    """The weights of a new layer beside those of the old one of its family."""
    layers = (Family.CONVOLUTION, Family.PRODUCT)
    olds, news = ([node for node in nodes if family_of(node.kind) in layers] for nodes in (gone, made))
    changes = []
    for twin, node in zip(olds, news, strict=True) if len(olds) == len(news) else ():
        for name in ("weight", "bias"):
            if twin.has_argument(name) and node.has_argument(name):
                a, b, ours, theirs = twin.argument(name), node.argument(name), difference.old, difference.new
                if theirs.contents.is_weight(b) and not difference.hold_the_same(a, b):
                    was = ours.contents.held(a) if ours.contents.is_weight(a) else None
                    changes.append(TensorChange(name, was, theirs.contents.held(b)))
    return changes


def listed(nodes: Iterable[Node]) -> str:
    """`2 × view, permute and addmm`."""
    counts = Counter(map(label, nodes))
    names = [name if count == 1 else f"{count:,} × {name}" for name, count in counts.items()]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{sum(list(counts.values())[_MOST_NAMED - 1 :]):,} more nodes"]
    return _joined(names)


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
