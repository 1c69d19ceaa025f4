"""What a node may do besides making its results: read off its schema, with a table for what schemas hide."""

from dataclasses import replace
from functools import cache

from inspector.ir import types
from inspector.ir.graph import CALLS, STRUCTURAL, Node, Value
from inspector.ir.schema import Alias, Schema


def _aten(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


DROPOUTS = _aten(
    "dropout dropout_ feature_dropout feature_dropout_ "
    "alpha_dropout alpha_dropout_ feature_alpha_dropout feature_alpha_dropout_"
)

# These may return their first tensor argument, or a view of it, and their schemas do not say so.
_HIDDEN_ALIASING = _aten(
    "dropout feature_dropout alpha_dropout feature_alpha_dropout type_as einsum broadcast_tensors meshgrid "
    "atleast_1d atleast_2d atleast_3d sum_to_size to_dense to_mkldnn dequantize cartesian_prod conj_physical "
    "_unsafe_view unsafe_chunk unsafe_split unsafe_split_with_sizes as_tensor lift data diff "
    "_saturate_weight_to_fp16 _pack_padded_sequence resolve_conj resolve_neg "
    "flatten_dense_tensors unflatten_dense_tensors _no_grad_embedding_renorm_ "
    "_cast_Byte _cast_Char _cast_Short _cast_Int _cast_Long _cast_Half _cast_Float _cast_Double histogramdd"
) | {"prims::device_put", "inductor::_reinterpret_tensor"}

# In PyTorch these make one tensor use another's storage, which no annotation can say.
_REBINDING = _aten("set_ set_data")

# The argument that makes a norm update its running statistics, which its schema does not declare written.
_UPDATES_STATISTICS = dict.fromkeys(_aten("batch_norm native_batch_norm _batch_norm_impl_index"), "training") | {
    "aten::instance_norm": "use_input_stats"
}

_ALWAYS_VIEWS = _aten(
    "view view_as t numpy_T mT transpose swapaxes swapdims permute movedim moveaxis select slice narrow squeeze "
    "unsqueeze expand expand_as broadcast_to diagonal unfold unflatten as_strided detach alias _unsafe_view"
)

READS_ONLY_SHAPE = _aten("dim size numel len sym_size sym_numel") | {"prim::dtype", "prim::device"}

_SIDE_EFFECTS = _aten("backward manual_seed save wait set_grad_enabled _print") | {"prim::TimePoint"}


@cache
def true_schema(schema: Schema) -> Schema:
    """The schema with the aliasing that it hides written in."""
    if schema.name not in _HIDDEN_ALIASING or any(result.alias for result in schema.results):
        return schema
    tensor_list = types.ListType(types.TENSOR)
    candidates = schema.arguments[schema.name == "aten::histogramdd" :]  # It returns the edges that it is given.
    first = next((argument for argument in candidates if argument.type in (types.TENSOR, tensor_list)), None)
    if first is None:
        return schema

    def alias(type_: types.Type) -> Alias:
        return Alias(frozenset("a"), on_elements=type_ == tensor_list)

    return replace(
        schema,
        arguments=tuple(replace(a, alias=alias(a.type)) if a is first else a for a in schema.arguments),
        results=tuple(replace(result, alias=alias(result.type)) for result in schema.results),
    )


@cache
def moves_elements(schema: Schema) -> bool:
    """Whether this is an operator on lists or dicts, whose annotations say too little of their elements."""

    def is_generic(type_: types.Type) -> bool:
        return isinstance(type_, types.TypeVariable | types.DictType) or any(map(is_generic, types.parts(type_)))

    if any(is_generic(part.type) for part in schema.results):
        return True
    first = schema.arguments[0] if schema.arguments else None
    if first is None or first.alias is None or first.alias.on_elements:
        return False
    return isinstance(first.type, types.ListType | types.DictType)


def is_opaque(node: Node) -> bool:
    """Whether the node may do anything at all to what it is given."""
    if node.schema is None:
        return node.kind in CALLS or node.kind not in STRUCTURAL
    return node.kind in _REBINDING or (node.schema.variadic_results and node.kind != "prim::tolist")


def hidden_writes(node: Node) -> tuple[Value, ...]:
    if node.kind in _UPDATES_STATISTICS and node.constant(_UPDATES_STATISTICS[node.kind]) is not False:
        return node.argument("running_mean"), node.argument("running_var")
    return node.inputs[:1] if node.kind == "aten::_no_grad_embedding_renorm_" else ()


def may_reshape(node: Node) -> bool:
    """Whether a write by this node may change a tensor's sizes or strides."""
    schema = node.schema
    return is_opaque(node) or bool(
        schema and ("inplace_view" in schema.tags or any(a.is_out for a in schema.arguments))
    )


def is_random(node: Node) -> bool:
    if node.schema is None or not ("nondeterministic_seeded" in node.schema.tags or node.kind in DROPOUTS):
        return False
    switches = (("train", False), ("training", False), ("dropout_p", 0.0), ("dropout", 0.0))
    return not any(node.has_argument(name) and node.constant(name) == off for name, off in switches)


def side_effect(node: Node) -> str | None:
    """What the node itself does that can be seen from outside, writes aside, in words; None if nothing."""
    if is_opaque(node):
        return "may do anything"
    if node.kind == "prim::RaiseException":
        return "raises"
    if is_random(node):
        return "draws random numbers, which changes every later draw"
    schema = node.schema
    if schema and (node.kind in _SIDE_EFFECTS or not (schema.results or schema.variadic_results or schema.is_mutable)):
        return "has a side effect"
    return None


def is_pure(node: Node) -> bool:
    """Whether the node has no blocks and does nothing but compute its results from its arguments."""
    writes = node.kind == "prim::SetAttr" or (node.schema and node.schema.is_mutable) or hidden_writes(node)
    return not (node.blocks or writes or side_effect(node) or node.kind in ("prim::Param", "prim::Return"))


def certain_base(value: Value) -> Value | None:
    """The argument whose storage this value shares on every run, if there is one."""
    node = value.node
    if node.kind == "prim::unchecked_cast" or (node.kind in DROPOUTS and node.constant("train") is False):
        return node.inputs[0]
    if node.schema is None or node.kind in _REBINDING or not isinstance(value.type, types.TensorType):
        return None
    if node.kind in _ALWAYS_VIEWS:
        return node.inputs[0]
    alias = node.schema.results[value.position].alias if node.schema.is_mutable else None
    arguments = zip(node.schema.arguments, node.inputs, strict=False)
    return next((given for argument, given in arguments if alias and alias.writes and argument.alias == alias), None)
