"""`flex_attention` as plain attention, with the user's two functions applied to all the scores at once.

Those functions are traced on one score and its four coordinates. Given grids of coordinates instead, their pointwise
operators broadcast, and so does reading a captured tensor.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from inspector.formats.export.building import Builder, Unexpandable
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.editor import Editor
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Node, Value
from inspector.ir.schema_table import overloads

Subgraph = Callable[[Sequence[Value]], list[Value]]

_ELEMENTWISE = frozenset(
    f"aten::{name}"
    for name in (
        *("__and__", "__or__", "__xor__", "floor_divide", "multiply", "divide", "subtract", "alias", "detach"),
        *("new_ones", "new_zeros", "new_full", "ones_like", "zeros_like", "full_like", "_assert_tensor_metadata"),
    )
)
"""These suit grids too, though PyTorch does not tag them as pointwise."""


def attend(
    builder: Builder,
    query: Value,
    key: Value,
    value: Value,
    score_mod: Subgraph,
    block_mask: Sequence[Any],
    scale: Any,
    _kernel_options: Any,
    score_buffers: Any = (),
    mask_buffers: Any = (),
) -> list[Value]:
    """The result, and the logarithm of each row's sum and its largest score, both to base 2.

    As in eager PyTorch, the mask's function decides, and its table of blocks is not read.
    """
    editor, buffers = builder.editor, (builder.values(score_buffers), builder.values(mask_buffers))
    start = editor.cursor.previous

    def call(name: str, *arguments: Any) -> Value:
        return editor.call(f"aten::{name}", *arguments).output

    def cast(x: Value, dtype: Value) -> Value:
        return call("to", x, dtype)

    narrow = editor.call("prim::dtype", query).output
    wide = call("promote_types", narrow, DType.FLOAT32.code)
    group = call("floordiv", call("size", query, 1), call("size", key, 1))
    key, value = (call("repeat_interleave", x, group, 1) for x in (key, value))
    scores = call("mul", call("matmul", cast(query, wide), call("transpose", cast(key, wide), 2, 3)), scale)
    device, grids = editor.call("prim::device", scores).output, []
    for dim in range(4):
        along = call("arange", call("size", scores, dim), DType.INT32.code, None, device)
        grids.append(call("view", along, [-1 if other == dim else 1 for other in range(4)]))
    try:
        modified = _on_grids(editor, score_mod, [scores, *grids], buffers[0])
        allowed = _on_grids(editor, block_mask[-1], grids, buffers[1])
    except Unexpandable:
        for node in reversed(list(_added_after(start, editor))):
            if node.kind not in ("prim::Constant", "prim::GetAttr"):  # The reader may use those again.
                editor.remove(node)
        raise
    scores = call("where", allowed, call("expand_as", cast(modified, wide), scores), -math.inf)
    result = call("matmul", cast(call("_safe_softmax", scores, -1), narrow), cast(value, narrow))
    # The result has the query's order of dimensions in memory, and programs `view` it so.
    result = call("add", call("zeros_like", call("narrow", query, 3, 0, 1)), result)
    return [result, *(call("div", call(name, scores, [-1]), math.log(2)) for name in ("logsumexp", "amax"))]


def _added_after(start: Node, editor: Editor) -> Iterator[Node]:
    while (start := start.next) is not editor.cursor:
        yield start


def _on_grids(editor: Editor, function: Subgraph, grids: Sequence[Value], buffers: Sequence[Value]) -> Value:
    start = editor.cursor.previous
    (result,) = function([*grids, *buffers])
    spread = set(grids)
    for node in list(_added_after(start, editor)):
        if spread.isdisjoint(node.inputs) and not node.blocks:
            continue
        if node.kind == "aten::index" and node.inputs[0] in spread:
            _join_indices(editor, node)
        elif node.kind not in ("aten::index", "prim::ListConstruct") and not _is_elementwise(node):
            raise Unexpandable(f"a function of flex_attention uses {node.kind}, which is not pointwise")
        spread.update(node.outputs)
        for output in node.outputs:
            if isinstance(output.type, types.TensorType):
                editor.set_type(output, types.TensorType(output.type.dtype))
    return result


def _is_elementwise(node: Node) -> bool:
    if node.kind in _ELEMENTWISE or family_of(node.kind) is Family.CAST:
        return True
    # `max` and `min` are pointwise on two tensors, and reduce one.
    schemas = [node.schema] if node.schema and node.kind in ("aten::max", "aten::min") else overloads(node.kind)
    return any("pointwise" in schema.tags for schema in schemas)


def _join_indices(editor: Editor, node: Node) -> None:
    """`table[h][q]` becomes `table[h, q]`, since the rows of `table[h]` now lie behind the grid's dimensions."""
    first = node.inputs[0].node
    lists = [each.inputs[1].node for each in (first, node) if each.kind == "aten::index"]
    indices = [index for made in lists for index in made.inputs]
    if [made.kind for made in lists] != ["prim::ListConstruct"] * 2 or any(i.type == types.NONE for i in indices):
        raise Unexpandable("a function of flex_attention indexes a tensor that it has computed")
    with editor.before(node):
        joined = editor.insert("prim::ListConstruct", indices, [node.inputs[1].type]).output
    editor.set_inputs(node, [first.inputs[0], joined])
