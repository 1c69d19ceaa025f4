"""Overload resolution: which schema a call means, and which argument goes to which parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from inspector.ir import types
from inspector.ir.schema import Argument, Schema
from inspector.ir.schema_table import Bindings, accepts, overloads, substitute
from inspector.ir.types import Type

EMPTY_LIST = types.ListType(types.Primitive("nothing"))
"""The type of `[]` as an argument: it fits any list."""

Keywords = tuple[tuple[str, Type], ...]
Source = int | range | None
"""The position of a parameter's argument, keywords last; several that make up a list; or None for the default."""


class Round(IntEnum):
    """All overloads are tried in one round before any is tried in the next."""

    EXACT = 0
    IMPLICIT = 1
    """TorchScript's conversions: a tensor to a number, a string to a device, loose sizes to a list."""
    WIDENING = 2
    """Python's: an int to a float, a bool to an int."""


CONVERSIONS: dict[tuple[Type, Type], tuple[Round, str]] = {
    (types.TENSOR, types.SCALAR): (Round.IMPLICIT, "aten::ScalarImplicit"),
    (types.TENSOR, types.FLOAT): (Round.IMPLICIT, "aten::FloatImplicit"),
    (types.TENSOR, types.INT): (Round.IMPLICIT, "aten::IntImplicit"),
    (types.TENSOR, types.COMPLEX): (Round.IMPLICIT, "aten::ComplexImplicit"),
    (types.SCALAR, types.FLOAT): (Round.IMPLICIT, "aten::Float"),
    (types.SCALAR, types.INT): (Round.IMPLICIT, "aten::Int"),
    (types.STR, types.DEVICE): (Round.IMPLICIT, "aten::device"),
    (types.INT, types.FLOAT): (Round.WIDENING, "aten::Float"),
    (types.BOOL, types.INT): (Round.WIDENING, "aten::Int"),
}


@dataclass(frozen=True)
class Match:
    sources: tuple[Source, ...]
    wanted: tuple[Type, ...]
    """The parameters' types, with type variables filled in."""
    bindings: Bindings


def fits(actual: Type, formal: Type, round_: Round, bindings: Bindings, length: int | None = None) -> bool:
    """Whether an argument is, or can be made, what a parameter wants."""
    if actual == EMPTY_LIST:
        any_list = any(isinstance(option, types.ListType) for option in types.members(formal))
        return accepts(formal, types.ListType(types.TENSOR), bindings) or (any_list and round_ > Round.EXACT)
    if accepts(formal, actual, bindings):
        return True
    match formal, actual:
        case types.UnionType(options), _:
            return any(fits(actual, option, round_, bindings, length) for option in options)
        case types.ListType(element), types.TupleType(items):
            return all(fits(item, element, round_, bindings) for item in items)
        case types.ListType(element), _:
            return bool(length) and actual != types.TENSOR and fits(actual, element, round_, bindings)
        case types.TupleType(wanted), types.TupleType(items):
            pairs = zip(items, wanted, strict=False)
            return len(items) == len(wanted) and all(fits(item, part, round_, bindings) for item, part in pairs)
    conversion = CONVERSIONS.get((actual, substitute(formal, bindings)))
    return conversion is not None and conversion[0] <= round_


def match(parameters: Sequence[Argument], given: tuple[Type, ...], keywords: Keywords, round_: Round) -> Match | str:
    """How the arguments fit the parameters, or else why they do not."""
    named = {name: position for position, (name, _) in enumerate(keywords, len(given))}
    every = [*given, *(type_ for _, type_ in keywords)]
    bindings: Bindings = {}
    sources: list[Source] = []
    used = 0
    for index, parameter in enumerate(parameters):
        if used < len(given) and not parameter.keyword_only:
            if round_ > Round.EXACT and _takes_loose_sizes(parameters, index, given[used:], round_):
                sources.append(range(used, len(given)))
                used = len(given)
                continue
            position = used
            used += 1
        elif name := next((name for name in _spellings(parameter.name) if name in named), None):
            position = named.pop(name)
        elif parameter.has_default:
            sources.append(None)
            continue
        else:
            return f"the argument {parameter.name} is missing"
        if not fits(every[position], parameter.type, round_, bindings, parameter.length):
            return f"{parameter.name} must be {parameter.type}, not {every[position]}"
        sources.append(position)
    if used < len(given):
        return "there are too many arguments"
    if named:
        return f"the keyword {next(iter(named))} is unknown or given twice"
    return Match(tuple(sources), tuple(substitute(parameter.type, bindings) for parameter in parameters), bindings)


def _spellings(name: str) -> tuple[str, ...]:
    """The keywords that Python's bindings take for a parameter of a schema."""
    return name, *{"self": ("input",), "dim": ("axis",), "keepdim": ("keepdims",)}.get(name, ())


def _takes_loose_sizes(parameters: Sequence[Argument], index: int, rest: Sequence[Type], round_: Round) -> bool:
    """As in `x.view(2, 3)`: the last positional parameter is a list, and the remaining arguments are its items."""
    wanted = parameters[index].type
    is_last = index + 1 == len(parameters) or parameters[index + 1].keyword_only
    return (
        is_last
        and isinstance(wanted, types.ListType)
        and not isinstance(wanted.element, types.TypeVariable)
        and not parameters[index].length
        and all(fits(item, wanted.element, round_, {}) for item in rest)
    )


@lru_cache(maxsize=4096)
def choose(kind: str, given: tuple[Type, ...], keywords: Keywords) -> tuple[Schema, Match, tuple[Type, ...]] | None:
    """The overload that a call means, with its result types."""
    for round_ in Round:
        for schema in overloads(kind):
            fixed = given[: len(schema.arguments)] if schema.variadic else given
            if isinstance(found := match(schema.arguments, fixed, keywords, round_), Match):
                return schema, found, tuple(substitute(result.type, found.bindings) for result in schema.results)
    return None


def explain(kind: str, given: tuple[Type, ...], keywords: Keywords) -> str:
    """Why no overload fits."""
    arguments = ", ".join([*map(str, given), *(f"{name}={type_}" for name, type_ in keywords)])
    first = overloads(kind)[0]
    reason = match(first.arguments, given, keywords, Round.WIDENING)
    return f"no overload of {kind} takes ({arguments}); for {first}, {reason}"


def unify(a: Type, b: Type) -> Type:
    """The type of a variable that is an `a` on one path and a `b` on another."""
    if isinstance(a, types.TupleType) and isinstance(b, types.TupleType) and len(a.elements) == len(b.elements):
        return types.TupleType(tuple(map(unify, a.elements, b.elements)), a.fields if a.fields == b.fields else None)
    return types.join(a, b)
