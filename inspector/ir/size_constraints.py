"""What a program's symbolic sizes ask of its arguments: ranges, relations between sizes, and guards."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inspector.ir.program import Program
from inspector.ir.sizes import Expression, Symbol, evaluate, symbols_of
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType

_TRACED_FROM = 2
"""PyTorch traces as if a size were at least this, and still runs the program on sizes of 0 and 1."""


class _Dimension(NamedTuple):
    argument: str
    axis: int
    declared: Expression
    given: int

    def __str__(self) -> str:
        return f"size {self.axis} of the input {self.argument} is {self.given}"


def argument_symbols(program: Program) -> list[Symbol]:
    types = [argument.type for argument in program.arguments]
    return symbols_of(size for type_ in types if isinstance(type_, TensorType) for size in type_.expressions)


def symbol_values(program: Program, arguments: Sequence[Any]) -> dict[str, int]:
    """The value that these arguments, or their types, give each symbol. An `int` argument goes by its own name."""
    pairs = zip(program.arguments, arguments, strict=True)
    values = {argument.base_name: given for argument, given in pairs if type(given) is int}
    # Export derives one size from another only as `a*s + b`, and a plain symbol is the best witness.
    for _, _, declared, given in sorted(_dimensions(program, arguments), key=lambda each: len(str(each.declared))):
        match [symbol.name for symbol in declared.symbols if symbol.name not in values]:
            case [name]:
                zero, one = (evaluate(declared, values | {name: at}) for at in (0, 1))
                if zero is not None and one is not None and _is_linear(declared):
                    values[name] = (given - zero) // (one - zero or 1)
    return values


def violation(program: Program, arguments: Sequence[Any]) -> str | None:
    """Why the program's symbolic sizes do not admit these arguments, or arguments of these types."""
    values = symbol_values(program, arguments)
    for dimension in _dimensions(program, arguments):
        declared = dimension.declared
        if (wanted := evaluate(declared, values)) is None:
            continue
        if wanted != dimension.given:
            where = " and ".join(f"{symbol} = {values[symbol.name]}" for symbol in declared.symbols)
            return f"{dimension}, but the program declares it {declared}, which is {wanted} with {where}"
        for symbol in declared.symbols:
            low, high = symbol.bounds
            if not (0 if 0 < low <= _TRACED_FROM else low) <= values[symbol.name] <= high:
                return f"{dimension}, but the program declares it {declared}, with {symbol} {symbol.range_text}"
    for guard in program.guards:
        if evaluate(guard, values) == 0:
            plain = {str(each.declared): each for each in reversed(list(_dimensions(program, arguments)))}
            given = (
                f"{plain[name]} ({name})" if name in plain else f"{name} is {values[name]}"
                for name in map(str, guard.symbols)
            )
            return f"{' and '.join(given)}, but the program was made only for {guard}"
    return None


def _dimensions(program: Program, arguments: Sequence[Any]) -> Iterator[_Dimension]:
    for argument, given in zip(program.arguments, arguments, strict=True):
        declared = argument.type
        if isinstance(declared, TensorType) and isinstance(given, Tensor | TensorType) and declared.rank == given.rank:
            for axis, (expression, size) in enumerate(zip(declared.expressions, given.sizes or (), strict=False)):
                if expression and size is not None:
                    yield _Dimension(argument.base_name or argument.name, axis, expression, size)


def _is_linear(size: Expression) -> bool:
    return all(len(factors) < 2 and all(isinstance(each, Symbol) for each in factors) for _, factors in size.terms)
