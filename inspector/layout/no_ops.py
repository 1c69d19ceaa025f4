"""Nodes that exported programs are full of and that say nothing: metadata assertions, and casts to the same type."""

from inspector.ir.graph import Node, Value
from inspector.ir.types import TensorType

ASSERTION, CAST = "aten::_assert_tensor_metadata", "aten::to"
MAY_BE_NO_OP = frozenset({ASSERTION, CAST})


def is_no_op(node: Node) -> bool:
    return node.kind == ASSERTION or (node.kind == CAST and _changes_nothing(node))


def _changes_nothing(cast: Node) -> bool:
    """Whether the types, or an assertion, show that the cast hands back the very tensor that it gets."""
    if cast.schema is None or not cast.has_argument("copy") or cast.has_argument("other") or len(cast.outputs) != 1:
        return False
    source, before, after = cast.inputs[0], cast.inputs[0].type, cast.output.type
    if not (isinstance(before, TensorType) and isinstance(after, TensorType) and before.dtype):
        return False

    def given(name: str) -> object:
        return cast.constant(name) if cast.has_argument(name) else None

    if before.dtype is not after.dtype or given("dtype") not in (None, before.dtype.code):
        return False
    if given("copy") is not False or given("memory_format") is not None or given("layout") not in (None, 0):
        return False
    return given("device") in (None, before.device, *_asserted_devices(source))


def _asserted_devices(value: Value) -> list[object]:
    return [user.constant("device") for user in value.users if user.kind == ASSERTION and user.has_argument("device")]
