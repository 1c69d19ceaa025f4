"""The schemas of all of PyTorch's operators, and finding the overload that fits some argument types.

`scripts/make_schemas.py` writes the table. A schema is parsed when its operator is first asked for.
"""

from functools import cache

from inspector.bundled import RESOURCES
from inspector.ir import types
from inspector.ir.schema import Schema, parse_schema
from inspector.ir.types import Type

Bindings = dict[str, Type]
"""What each type variable of a schema stands for in one call."""

_ANY_OF_KIND: dict[Type, type] = {
    types.Primitive("AnyClassType"): types.ClassType,
    types.Primitive("AnyEnumType"): types.EnumType,
}

# PyTorch's observers are modules. Ours is an operator, so that a graph with observers in it can run.
_OWN = ["inspector::observe(Tensor(a) self) -> Tensor(a)"]
_TORCHVISION = [
    "torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
    "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
    "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
]
_BLOCKS, _RANGE = (
    "SymInt[] block_size, Tensor scale, Tensor? zero_point",
    "Scalar? quant_min=None, Scalar? quant_max=None",
)
_TORCHAO = [
    f"torchao::quantize_affine(Tensor input, {_BLOCKS}, ScalarType output_dtype, {_RANGE}) -> Tensor",
    f"torchao::dequantize_affine(Tensor input, {_BLOCKS}, ScalarType input_dtype, {_RANGE}, "
    "ScalarType output_dtype=6) -> Tensor",
    "torchao::choose_qparams_affine(Tensor? input, str mapping_type, SymInt[] block_size, ScalarType target_dtype, "
    f"{_RANGE}, float? eps=None, ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, "
    "bool keepdim=False) -> (Tensor, Tensor)",
]
# PyTorch has these only where it is built with XNNPACK.
_CLAMP, _XNNPACK_CLASS = "Scalar? output_min=None, Scalar? output_max=None", "__torch__.torch.classes.xnnpack"
_XNNPACK = [
    f"prepacked::linear_clamp_prepack(Tensor W, Tensor? B=None, {_CLAMP}) -> {_XNNPACK_CLASS}.LinearOpContext",
    f"prepacked::linear_clamp_run(Tensor X, {_XNNPACK_CLASS}.LinearOpContext W_prepack) -> Tensor Y",
    "prepacked::conv2d_clamp_prepack(Tensor W, Tensor? B, int[2] stride, int[2] padding, int[2] dilation, "
    f"int groups, {_CLAMP}) -> {_XNNPACK_CLASS}.Conv2dOpContext",
    f"prepacked::conv2d_clamp_run(Tensor X, {_XNNPACK_CLASS}.Conv2dOpContext W_prepack) -> Tensor Y",
    "prepacked::conv2d_transpose_clamp_prepack(Tensor W, Tensor? B, int[2] stride, int[2] padding, "
    f"int[2] output_padding, int[2] dilation, int groups, {_CLAMP}) -> {_XNNPACK_CLASS}.TransposeConv2dOpContext",
    f"prepacked::conv2d_transpose_clamp_run(Tensor X, {_XNNPACK_CLASS}.TransposeConv2dOpContext W_prepack) -> Tensor Y",
]


@cache
def _lines() -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    listed = (RESOURCES / "schemas.tsv").read_text(encoding="utf-8").splitlines()
    for line in (*listed, *_OWN, *_TORCHVISION, *_TORCHAO, *_XNNPACK):
        if not line.startswith("#"):
            by_name.setdefault(line[: line.index("(")].partition(".")[0], []).append(line)
    return by_name


def operator_names() -> list[str]:
    return list(_lines())


@cache
def overloads(name: str) -> tuple[Schema, ...]:
    """The schemas of an operator such as `aten::add`, in the order in which TorchScript tries them."""
    return tuple(map(_parsed, _lines().get(name, ())))


@cache
def _parsed(line: str) -> Schema:
    text, _, tags = line.partition("\t")
    return parse_schema(text, frozenset(tags.split()))


@cache
def schema_named(full_name: str) -> Schema | None:
    """The schema called, say, `aten::add.Tensor` or `aten::relu.default`, or the one with this `schema_key`."""
    if "(" in full_name:
        return _parsed(full_name)
    heads = f"{full_name}(", f"{full_name.removesuffix('.default')}("
    found = (_parsed(line) for line in _lines().get(full_name.partition(".")[0], ()) if line.startswith(heads))
    return next((schema for schema in found if schema.full_name == full_name), None)


@cache
def schema_key(schema: Schema) -> str:
    """How an edit names a schema. One that the table lacks, as a custom operator's, is spelled out with its tags."""
    is_listed = schema_named(schema.full_name) is schema
    return schema.full_name if is_listed else f"{schema.text}\t{' '.join(sorted(schema.tags))}"


def accepts(formal: Type, actual: Type, bindings: Bindings) -> bool:
    """Whether an argument fits a schema's type, binding the type variables on the way."""
    match formal:
        case types.TypeVariable(name):
            return types.is_subtype(actual, bindings.setdefault(name, types.unshaped(actual)))
        case types.UnionType(options):
            # None is tried first, so that it does not bind the `t` of `t?`.
            return all(
                any(accepts(option, member, bindings) for option in reversed(options))
                for member in types.members(actual)
            )
        case types.ListType() | types.DictType() | types.TupleType() | types.FutureType():
            wanted, given = types.parts(formal), types.parts(actual)
            if type(formal) is not type(actual) or len(wanted) != len(given):
                return False
            return all(accepts(part, other, bindings) for part, other in zip(wanted, given, strict=True))
    if formal in _ANY_OF_KIND:
        return isinstance(actual, _ANY_OF_KIND[formal])
    return types.is_subtype(actual, formal)


def substitute(type_: Type, bindings: Bindings) -> Type:
    if isinstance(type_, types.TypeVariable):
        return bindings.get(type_.name, types.ANY)
    return types.with_parts(type_, (substitute(part, bindings) for part in types.parts(type_)))


@cache
def result_types(schema: Schema, arguments: tuple[Type, ...], lenient: bool = False) -> tuple[Type, ...] | None:
    """The result types if the arguments, all given and in order, fit the schema.

    Leniently, a number may stand for a tensor and an int for a float, as exported and traced graphs have them.
    """
    if len(arguments) < len(schema.arguments) or (len(arguments) > len(schema.arguments) and not schema.variadic):
        return None
    bindings: Bindings = {}
    for formal, actual in zip(schema.arguments, arguments, strict=False):
        if not accepts(formal.type, actual, bindings) and not (lenient and _converts(formal.type, actual)):
            return None
    return tuple(substitute(result.type, bindings) for result in schema.results)


def _converts(formal: Type, actual: Type) -> bool:
    options = types.members(formal)
    if types.TENSOR in options:
        return types.is_subtype(actual, types.SCALAR)
    return (actual == types.INT and types.FLOAT in options) or (actual == types.BOOL and types.INT in options)


@cache
def resolve(name: str, arguments: tuple[Type, ...]) -> tuple[Schema, tuple[Type, ...]] | None:
    """The first overload that takes these argument types, with its result types."""
    for lenient in (False, True):
        for schema in overloads(name):
            results = result_types(schema, arguments, lenient)
            if results is not None:
                return schema, results
    return None


@cache
def means_the_same(found: Schema, meant: Schema) -> bool:
    """Whether an overload that takes a call of another can stand for it, as `add.Scalar` can for `add.Tensor`.

    `max(x, other)` cannot stand for `max(x, out=other)`, nor a power that is a float for one that is an int.
    """
    written, wanted = ([argument.is_written for argument in schema.arguments] for schema in (found, meant))
    pairs = zip(found.results, meant.results, strict=False)
    return written == wanted and all(a.type == b.type or types.is_subtype(a.type, b.type) for a, b in pairs)
