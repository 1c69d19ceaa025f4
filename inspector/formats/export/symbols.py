"""The symbols of an exported program: their ranges, the sizes that are made of them, and the guards on them."""

import ast
from collections.abc import Iterator, Sequence

from inspector.formats.export.encoding import Json, dtype_of, exactly, identifier, tagged
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.size_parser import parse_size
from inspector.ir.sizes import Expression, Size, apply, symbol
from inspector.ir.types import TensorType


class Symbols:
    def __init__(self, program: Json) -> None:
        self._program = program
        self._ranges = {
            name: (_bound(limits["min_val"]), _bound(limits["max_val"]))
            for name, limits in program.get("range_constraints", {}).items()
        }
        self._sizes: dict[str, Size | None] = {}

    def size(self, size: Json) -> Size | None:
        """A symbolic size's hint holds for the sample alone, so it is left out."""
        tag, content = tagged(size)
        if tag == "as_int":
            return int(exactly(int, content))
        text = exactly(str, content["expr_str"])
        if text not in self._sizes:
            self._sizes[text] = parse_size(text, self._ranges)
        return self._sizes[text]

    def tensor_type(self, meta: Json) -> TensorType:
        """Strides and devices are left out, as the program also runs with others."""
        shape = tuple(map(self.size, meta["sizes"]))
        if any(isinstance(size, int) and not 0 <= size < 1 << 63 for size in shape):
            raise ValueError(f"a tensor has the sizes {list(shape)}")
        return TensorType.of(dtype_of(meta["dtype"]), shape)

    def guards(self, arguments: Sequence[Value]) -> tuple[Expression, ...]:
        """What tracing assumed of the arguments' sizes, beyond their types. Guards on anything else are left out."""
        named = {argument.base_name: argument for argument in arguments}

        def lookup(part: ast.expr) -> Size | None:
            match part:
                case ast.Subscript(ast.Call(ast.Attribute(owner, "size"), []), ast.Constant(int(axis))):
                    type_ = named[_argument_name(owner)].type
                    return type_.shape[axis] if isinstance(type_, TensorType) and type_.shape else None
            name = _argument_name(part)
            return symbol(name, None) if named[name].type == types.INT else None

        saved = [parse_size(exactly(str, code), {}, lookup) for code in self._program.get("guards_code") or ()]
        found = [*saved, *self._number_ranges(arguments)]
        return tuple(dict.fromkeys(guard for guard in found if isinstance(guard, Expression)))

    def _number_ranges(self, arguments: Sequence[Value]) -> Iterator[Size]:
        """An `int` argument has no type to hold its range."""
        numbers = self._program["graph_module"]["graph"].get("sym_int_values", {})
        for name in (argument.base_name for argument in arguments if argument.base_name in numbers):
            size = self.size(numbers[name])
            for each in size.symbols if isinstance(size, Expression) and str(size).isidentifier() else ():
                if each.low is not None and each.low > 2:
                    yield apply(">=", symbol(name, None), each.low)
                if each.high is not None:
                    yield apply("<=", symbol(name, None), each.high)


def _bound(limit: Json) -> int | None:
    """Early releases write the largest integers for an open end."""
    return limit if type(limit) is int and abs(limit) < 1 << 62 else None


def _argument_name(part: ast.expr) -> str:
    """Export's name for a leaf of the arguments: `inputs_0` for `L['inputs'][0]`."""
    match part:
        case ast.Subscript(ast.Name("L"), ast.Constant(key)):
            return identifier(str(key)).lower()
        case ast.Subscript(owner, ast.Constant(key)) | ast.Attribute(owner, key):
            return f"{_argument_name(owner)}_{identifier(str(key)).lower()}"
    raise ValueError
