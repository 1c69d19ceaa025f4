"""Other dtypes, sizes, ranks, strides and values for the tensors that a program starts from."""

from collections.abc import Callable, Sequence
from math import prod
from random import Random

import numpy as np

from inspector.debug.fuzzing.cases import Case, Change, Role, Typing, value_words
from inspector.debug.fuzzing.drafts import Draft, Invalid, most_elements
from inspector.debug.fuzzing.mutations.samples import DTYPES, converted, filled, layouts, reshaped
from inspector.debug.other_values import other_values
from inspector.ir.dtypes import DType
from inspector.ir.graph import Value
from inspector.ir.tensor import Array, Tensor, format_sizes

Sizes = tuple[int, ...]

_SIZE_ARGUMENTS = frozenset(
    {"size", "sizes", "shape", "normalized_shape", "output_size", "split_size", "split_sizes", "groups", "start", "end"}
    | {"length", "num_groups", "split_size_or_sections", "N", "C", "HxW", "n", "m"}
)
_FILLINGS: dict[str, Callable[[Array], Array]] = {
    "is all zeros": np.zeros_like,
    "is all ones": np.ones_like,
    "is negated": lambda values: -values,
    "has ties and halves": lambda values: np.round(values * 2) / 2,
    "has some zeros": lambda values: np.where(np.arange(values.size).reshape(values.shape) % 2, values, 0),
}
# Each is past a threshold: float16's range, that of exp, the usual eps, and float16's least number.
_MAGNITUDES = {"is huge": 1e6, "is large": 100.0, "is small": 1e-3, "is tiny": 1e-8}


def _each(cause: str, who: str, what: str, leaves: Sequence[Value], remake: Callable[[Tensor], Tensor]) -> Change:
    def make(draft: Draft) -> None:
        for leaf in leaves:
            draft.samples[leaf.id] = remake(draft.samples[leaf.id])

    return Change(cause, f"{who} {what}", make, variety=what)


def _one_or_all(case: Case, chance: Random, share_of_all: float) -> tuple[list[Value], str]:
    """One tensor, or all that have its dtype."""
    leaf = chance.choice(case.leaves)
    alike = [each for each in case.leaves if case.held[each.id].dtype is case.held[leaf.id].dtype]
    if len(alike) > 1 and chance.random() < share_of_all:
        return alike, "every tensor" if alike == case.leaves else f"every {case.held[leaf.id].dtype} tensor"
    return [leaf], value_words(leaf)


def dtype_cause(dtype: DType) -> str:
    """Rounding and overflow are another matter than promotion."""
    return "a narrow float" if dtype.is_floating and dtype.itemsize < 4 else "the dtypes"


def other_dtype(case: Case, chance: Random) -> Change | None:
    if not case.leaves:
        return None
    leaves, who = _one_or_all(case, chance, 0.5)
    dtype: DType = chance.choice([each for each in DTYPES if each is not case.held[leaves[0].id].dtype])
    return _each(dtype_cause(dtype), who, f"is {dtype}", leaves, lambda tensor: converted(tensor, dtype))


def other_sizes(case: Case, chance: Random) -> Change | None:
    """Sizes that are equal change together, in the tensors and in arguments such as that of `view`."""
    present = sorted({size for leaf in case.leaves for size in case.held[leaf.id].sizes})
    if not present:
        return None
    old = chance.choice(present)
    new = chance.choice([0, 1, 1, old + 1, min(old * 2, 40), max(old - 1, 2), *present])
    if len(present) > 1 and chance.random() < 0.15:
        new = max(2, min(old, 6))
        mapping, words = {size: new for size in present if size > 1}, f"every size is {new}"
        return resizing("equal sizes", words, mapping, False, chance.getrandbits(32))
    cause = f"a size of {new}" if new < 2 else "equal sizes" if new in present else "other sizes"
    words, seed = f"the size {old} is {new}", chance.getrandbits(32)
    return None if new == old else resizing(cause, words, {old: new}, old > 1 and chance.random() < 0.4, seed)


def resizing(cause: str, words: str, mapping: dict[int, int], with_multiples: bool, seed: int) -> Change:
    """With multiples, a size such as `heads * width` follows its factor."""

    def mapped(size: int) -> int:
        if size in mapping or not with_multiples or size >= 1 << 31:
            return mapping.get(size, size)
        factor = max((old for old in mapping if old > 1 and size > 0 and size % old == 0), default=None)
        return size if factor is None else mapped(size // factor) * mapping[factor]

    def all_mapped(old: Sequence[int]) -> list[int]:
        """Each factor of a size and each size of a tensor may grow, so this is checked before anything is made."""
        new = [*map(mapped, old)]
        if prod(filter(None, map(abs, new))) > most_elements(prod(filter(None, map(abs, old)))):
            raise Invalid
        return new

    def make(draft: Draft) -> None:
        for id_, sample in draft.samples.items():
            if isinstance(sample, Tensor) and not sample.quantizer and (sizes := all_mapped(sample.sizes)):
                draft.samples[id_] = sample if sizes == list(sample.sizes) else reshaped(sample, sizes, seed + id_)
        for node in list(draft.program.graph.walk()):
            for position, formal in enumerate(node.schema.arguments if node.schema else ()):
                old = node.inputs[position].constant if formal.name in _SIZE_ARGUMENTS else None
                if type(old) is int and old > 1 and mapped(old) != old:
                    draft.set_operand(node, position, *all_mapped([old]))
                elif isinstance(old, list) and all(type(size) is int for size in old) and [*map(mapped, old)] != old:
                    draft.set_operand(node, position, all_mapped(old))

    return Change(cause, words + ", and its multiples follow" * with_multiples, make)


def other_shape(case: Case, chance: Random) -> Change | None:
    """Another rank, or one size changed alone, which is what makes operands broadcast."""
    if not case.leaves:
        return None
    leaves, who = _one_or_all(case, chance, 0.3)
    old: Sizes = case.held[leaves[0].id].sizes
    present = [size for value in case.tensors for size in case.held[value.id].sizes] or [2]
    axis, other = chance.randrange(len(old) or 1), chance.choice(present)
    ways: dict[str, Callable[[Sizes], Sizes]] = {
        "has another dimension in front": lambda sizes: (2, *sizes),
        "has a dimension of 1 in front": lambda sizes: (1, *sizes),
        "has no first dimension": lambda sizes: sizes[1:],
        "has no last dimension": lambda sizes: sizes[:-1],
        "has a dimension of 1 behind": lambda sizes: (*sizes, 1),
        "has another dimension behind": lambda sizes: (*sizes, other),
        "has rank 0": lambda sizes: (),
        f"has {other} as a new size {axis}": lambda sizes: (*sizes[:axis], other, *sizes[axis:]),
        f"has 1 as size {axis}": lambda sizes: (*sizes[:axis], 1, *sizes[axis + 1 :]),
        f"has {other} as size {axis}": lambda sizes: (*sizes[:axis], other, *sizes[axis + 1 :]),
    }
    like = case.held[chance.choice(case.tensors).id].sizes
    ways["has the shape of another tensor"] = lambda sizes: like
    (words, way), seed = chance.choice(list(ways.items())), chance.getrandbits(32)
    if way(old) == old or len(way(old)) > 6:
        return None
    if len(leaves) == 1:
        words = f"has the shape {format_sizes(way(old))}, and not {format_sizes(old)}"
    cause = "another rank" if len(way(old)) != len(old) else "broadcasting"
    return _each(cause, who, words, leaves, lambda tensor: reshaped(tensor, way(tensor.sizes), seed + tensor.numel))


def other_layout(case: Case, chance: Random) -> Change | None:
    leaf = chance.choice(case.leaves) if case.leaves else None
    if leaf is None or not (known := list(layouts(case.held[leaf.id]))):
        return None
    words = chance.choice(known)
    return _each("strides", value_words(leaf), words, [leaf], lambda tensor: layouts(tensor)[words])


def other_magnitude(case: Case, chance: Random) -> Change | None:
    """A tensor is scaled, as far as its dtype allows. It is mostly an input, since those are what a pass cannot see."""
    leaves = [leaf for leaf in case.leaves if case.held[leaf.id].dtype is not DType.BOOL]
    inputs = [leaf for leaf in leaves if leaf.id not in case.roles]
    if not leaves:
        return None
    leaf = chance.choice(inputs if inputs and chance.random() < 0.7 else leaves)
    dtype = case.held[leaf.id].dtype
    words, most = chance.choice([each for each in _MAGNITUDES.items() if dtype.category > 1 or each[1] > 1])
    if dtype.category == 1:
        most = min(most * 100, np.iinfo(dtype.numpy).max - 1)
    elif dtype is DType.FLOAT16:
        most = min(max(most, 1e-6), 3e4)

    def scaled(tensor: Tensor) -> Tensor:
        values = np.real(tensor.to_numpy()).astype(np.float64)
        largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
        # An odd part keeps large whole numbers from fitting a float.
        return filled(values / largest * most + (values > 0) * (dtype.category == 1), tensor.dtype, tensor)

    change = _each("the values", value_words(leaf), f"{words}, up to {most:g}", [leaf], scaled)
    return change._replace(variety=f"{case.roles.get(leaf.id, Role.INPUT).value} {words}")


def other_contents(case: Case, chance: Random) -> Change | None:
    """The edge cases of hunting, in the inputs; or the values that a fold tends to take as special, in any tensor."""
    if not case.leaves:
        return None
    leaf = chance.choice(case.leaves)
    if leaf.id in case.roles or chance.random() < 0.4:
        words, fill = chance.choice(list(_FILLINGS.items()))

        def refilled(tensor: Tensor) -> Tensor:
            return filled(fill(np.real(tensor.to_numpy()).astype(np.float64)), tensor.dtype, tensor)

        return _each("the values", value_words(leaf), words, [leaf], refilled)
    alone = [sample if value is leaf else None for value, sample in _samples(case)]
    index = case.program.arguments.index(leaf)
    options = [(name, values[index]) for name, values in other_values(case.program, alone)]
    special = [option for option in options if not np.isfinite(option[1].to_numpy()).all()]
    name, new = chance.choice(special if special and chance.random() < 0.5 else options)

    def remake(tensor: Tensor) -> Tensor:
        if (tensor.dtype, tensor.sizes) != (new.dtype, new.sizes):
            raise Invalid
        return new  # type: ignore[no-any-return]

    who = value_words(leaf)
    words = f"holds {name.removesuffix(f' in {who}').removeprefix(f'{who} as ')}"
    return _each("NaN or infinity" if (name, new) in special else "the values", who, words, [leaf], remake)


def _samples(case: Case) -> list[tuple[Value, object]]:
    return list(zip(case.program.arguments, case.program.samples or (), strict=True))


def other_number(case: Case, chance: Random) -> Change | None:
    """A flag or a count among the inputs."""
    numbers = [(value, sample) for value, sample in _samples(case) if type(sample) in (bool, int, float)]
    if not numbers:
        return None
    value, old = chance.choice(numbers)
    new = not old if isinstance(old, bool) else type(old)(chance.choice([0, 1, 2, 3, -1]))  # type: ignore[call-arg]
    words = f"{value_words(value)} is {new}"
    return Change(value_words(value), words, lambda draft: draft.samples.update({value.id: new}))


def other_role(case: Case, chance: Random) -> Change | None:
    """Constants against inputs, and how much the types tell a pass."""
    if not case.leaves or chance.random() < 0.25:
        typing = chance.choice([each for each in Typing if each is not case.typing])
        return Change("the declared types", typing.value, lambda draft: setattr(draft, "typing", typing))
    leaves, who = [leaf := chance.choice(case.leaves)], value_words(leaf)
    if len(case.leaves) > 2 and chance.random() < 0.4:
        leaves, who = case.leaves[1:], f"every tensor but {value_words(case.leaves[0])}"
    roles = [role for role in Role if role is not Role.WEIGHT or case.program.root is None]
    role = chance.choice([role for role in roles if role is not case.roles.get(leaves[0].id, Role.INPUT)])

    def make(draft: Draft) -> None:
        draft.roles = {id_: each for id_, each in draft.roles.items() if id_ not in {leaf.id for leaf in leaves}}
        draft.roles |= {leaf.id: role for leaf in leaves if role is not Role.INPUT}

    return Change("constants and inputs", f"{who} is {role.value}", make)
