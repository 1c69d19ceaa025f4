"""Other scalars, axes, flags and modes, from an operator's schema. Those left at their defaults count too."""

from random import Random
from typing import Any

from inspector.analysis.explanation import label
from inspector.debug.fuzzing.cases import Case, Change, Role, node_words, operand_words
from inspector.debug.fuzzing.drafts import Draft
from inspector.debug.fuzzing.mutations.samples import DTYPES, made_up, reshaped
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node
from inspector.ir.schema import Argument
from inspector.ir.tensor import Tensor, format_sizes
from inspector.ir.values import tensors_in

# These choose a back end or a place, and never a value.
_LEFT_ALONE = frozenset(
    {"cudnn_enabled", "cudnn_enable", "benchmark", "deterministic", "allow_tf32", "non_blocking", "pin_memory"}
    | {"layout", "device", "generator", "requires_grad", "implicit", "sparse", "sparse_grad", "scale_grad_by_freq"}
)
_AXES = frozenset({"dim", "dims", "dim0", "dim1", "dim2", "axis", "axis0", "axis1", "start_dim", "end_dim"})
_AXES |= {"dimension", "source", "destination"}
_MODES = {
    "rounding_mode": ["floor", "trunc"],
    "approximate": ["none", "tanh"],
    "mode": ["constant", "reflect", "replicate", "circular"],
    "reduce": ["sum", "prod", "mean", "amax", "amin"],
    "padding": ["same", "valid"],
    "indexing": ["ij", "xy"],
}
_NUMBERS = (0, 1, -1, 2, 3, 0.0, 1.0, -1.0, 0.5, -0.25, 2.0, 2.5, 1e-3, 100.0)
_MEMORY_FORMATS = {0: "contiguous_format", 1: "preserve_format", 2: "channels_last"}


def other_argument(case: Case, chance: Random) -> Change | None:
    """One argument of one operator, or of all that are alike, since a pattern may need them to agree."""
    places = [
        (node, position)
        for node in case.operators
        for position, formal in enumerate(node.schema.arguments if node.schema else ())
        if formal.name not in _LEFT_ALONE and not tensors_in(case.held.get(node.inputs[position].id))
    ]
    if not places:
        return None
    node, position = chance.choice(places)
    assert node.schema
    formal, old = node.schema.arguments[position], case.held.get(node.inputs[position].id)
    options = [each for each in choices(case, node, formal, old, chance) if repr(each) != repr(old)]
    if not options:
        return None
    new = chance.choice(options)
    alike = [
        each
        for each in case.operators
        if each.schema is node.schema and repr(case.held.get(each.inputs[position].id)) == repr(old)
    ]
    nodes = alike if len(alike) > 1 and not isinstance(new, Tensor) and chance.random() < 0.3 else [node]
    where = f"each {label(node)}" if len(nodes) > 1 else node_words(node)
    said = spelled(formal, new)

    def make(draft: Draft) -> None:
        for each in nodes:
            draft.set_operand(each, position, new)
            weight = draft.samples.get(each.inputs[1].id) if formal.name == "groups" else None
            if isinstance(weight, Tensor) and isinstance(old, int) and new:
                # No convolution takes other groups with the same weight.
                sizes = (weight.sizes[0], weight.sizes[1] * old // new, *weight.sizes[2:])
                draft.samples[each.inputs[1].id] = reshaped(weight, sizes, 0)

    general = f"{formal.name} is not {spelled(formal, old)}, as in {where} with {formal.name}={said}"
    cause = f"{formal.name} of {label(node)}"
    general = "" if isinstance(new, Tensor) or new == old else general
    return Change(cause, f"{formal.name} of {where} is {said}", make, general, said)


def spelled(formal: Argument, value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of {value.dtype} {format_sizes(value.sizes)}"
    if type(value) is int and "dtype" in formal.name:
        return next((str(dtype) for dtype in DType if dtype.code == value), str(value))
    return _MEMORY_FORMATS.get(value, str(value)) if formal.name == "memory_format" else repr(value)


def choices(case: Case, node: Node, formal: Argument, old: Any, chance: Random) -> list[Any]:
    """Values that an argument may take. Whether the operator accepts one is found out by running it."""
    tensors = tensors_in([case.held.get(value.id) for value in (*node.inputs, *node.outputs)])
    first = tensors[0] if tensors else made_up(chance, (), DType.FLOAT32)
    options, name = types.members(formal.type), formal.name
    found: list[Any] = [None] * (types.NONE in options)
    if "dtype" in name:
        return found + [dtype.code for dtype in DTYPES]
    if name == "memory_format":
        return found + list(_MEMORY_FORMATS)
    if types.BOOL in options:
        return [*found, False, True]
    if types.STR in options:
        return found + _MODES.get(name, [])
    if name == "groups":
        return [count for count in range(1, 9) if first.rank > 1 and first.sizes[1] % count == 0]
    if types.INT in options:
        return found + (_axes(tensors) if name in _AXES else _integers(old, first))
    if types.ListType(types.INT) in options:
        return found + (_axis_lists(old, first.rank, chance) if name in _AXES else _lists(old, formal, first, chance))
    if types.FLOAT in options:
        # PyTorch does not check that a grid's step is positive, but all its kernels take it to be.
        is_step = "scale" in name and any(tensor.quantizer for tensor in tensors)
        return found + [each for each in _numbers(old) if type(each) is float and (each > 0 or not is_step)]
    if types.SCALAR in options or (types.TENSOR in options and isinstance(old, int | float)):
        return found + _numbers(old) + [True] * (name == "other")
    if types.TENSOR in options and tensors:
        sizes = tensors[-1].sizes
        shapes = [*((size,) for size in sizes), sizes[-2:], (*sizes[-2:-1], *tensors[len(tensors) > 1].sizes[-2:-1])]
        dtypes = (first.dtype, DType.BOOL) if "mask" in name else (first.dtype,)
        return [made_up(chance, shape, dtype) for shape in shapes for dtype in dtypes]
    return []


def _numbers(old: Any) -> list[Any]:
    is_number = isinstance(old, int | float) and abs(old) < 1e9
    return [*_NUMBERS, *([-old, float(old), int(old), old + 1, old * 1.0001] if is_number else [])]


def _axes(tensors: list[Tensor]) -> list[int]:
    rank = max((tensor.rank for tensor in tensors), default=1) or 1
    return list(range(-rank, rank))


def _integers(old: Any, first: Tensor) -> list[int]:
    near = [old - 1, old + 1, -old] if type(old) is int and abs(old) < 1 << 20 else []
    return [0, 1, 2, -1, -2, *near, *(size - less for size in first.sizes for less in (0, 1))]


def _axis_lists(old: Any, rank: int, chance: Random) -> list[list[int]]:
    axes, old = list(range(rank)), list(old or [])
    respelled = [axis - rank if axis >= 0 else axis + rank for axis in old]
    shuffled = [chance.sample(old, len(old)) for _ in range(3)]
    some = chance.sample(axes, chance.randint(0, rank))
    return [[], axes, respelled, some, *shuffled, *([axis] for axis in (*axes, -1) if len(old) < max(rank, 2))]


def _lists(old: Any, formal: Argument, first: Tensor, chance: Random) -> list[list[int]]:
    old = list(old or [1] * (formal.length or 1))
    a, b = chance.randrange(len(old)), chance.randrange(len(old))

    def with_items(**items: int) -> list[int]:
        placed = {{"a": a, "b": b}[key]: item for key, item in items.items()}
        return [placed.get(index, item) for index, item in enumerate(old)]

    return [
        *(with_items(a=item) for item in (old[a] + 1, old[a] - 1, 0, 1, -1)),
        *([item + step for item in old] for step in (1, -1)),
        with_items(a=old[a] + 1, b=old[b] - 1),
        with_items(a=old[b], b=old[a]),
        with_items(a=old[a] * old[b], b=1),
        old[::-1],
        old[1:],
        [1, *old],
        [-1],
        list(first.sizes),
    ]


def other_kind_of_operand(case: Case, chance: Random) -> Change | None:
    """A tensor for a number, a number for a tensor, or none for one that is optional."""
    places = [(node, position) for node in case.operators for position in range(1, len(node.inputs))]
    chance.shuffle(places)
    for node, position in places:
        assert node.schema
        formal = node.schema.arguments[min(position, len(node.schema.arguments) - 1)]
        old, first = case.held.get(node.inputs[position].id), case.tensor(node.inputs[0])
        options: list[Any] = []
        if isinstance(old, Tensor):
            options = [None] * (types.NONE in types.members(formal.type))
            options += [1, 0, 2.0] if "pointwise" in node.schema.tags else []
        elif isinstance(old, int | float) and first and "pointwise" in node.schema.tags and not formal.keyword_only:
            options = [_number_as_tensor(old, first, chance)]
        if options:
            return _operand_change(node, position, chance.choice(options), chance.choice([Role.INPUT, Role.CONSTANT]))
    return None


def _number_as_tensor(number: float, first: Tensor, chance: Random) -> Tensor:
    sizes = chance.choice([(), (1,), first.sizes[-1:], first.sizes, (1,) * (first.rank + 1)])
    tensor = made_up(chance, sizes, chance.choice([first.dtype, first.dtype, DType.FLOAT64, DType.INT64]))
    if abs(number) < 100 and number >= 0 and chance.random() < 0.7:
        tensor.writable()[...] = number
    return tensor


def _operand_change(node: Node, position: int, new: Any, role: Role) -> Change:
    assert node.schema
    formal = node.schema.arguments[position]

    def make(draft: Draft) -> None:
        draft.node(node)
        draft.set_operand(
            node, position, draft.add_argument(new, formal.name, role) if isinstance(new, Tensor) else new
        )

    words = f"{operand_words(node, position)} is {spelled(formal, new)}"
    is_constant = isinstance(new, Tensor) and role is Role.CONSTANT
    return Change(f"the kind of {formal.name} of {label(node)}", words + ", as a constant" * is_constant, make)
