"""Neighbouring operators: others of the same family, other overloads, and the in-place forms."""

from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any

from inspector.analysis.explanation import label
from inspector.debug.fuzzing.cases import Case, Change, node_words, operand_words, value_words
from inspector.debug.fuzzing.drafts import Draft
from inspector.debug.fuzzing.mutations.arguments import choices, spelled
from inspector.debug.fuzzing.mutations.effects import use_at_end
from inspector.debug.fuzzing.mutations.samples import DTYPES, made_up
from inspector.debug.fuzzing.mutations.tensors import dtype_cause
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.families import FAMILIES, Family, family_of
from inspector.ir.graph import Node, Value
from inspector.ir.schema import Argument, Schema
from inspector.ir.schema_table import accepts, overloads
from inspector.runtime.operators import functional_name, operator_for

_ACTIVATIONS = "relu relu6 leaky_relu elu gelu silu sigmoid tanh hardtanh hardswish hardsigmoid softplus clamp"
_UNARY = "neg abs sign exp expm1 log log1p sqrt rsqrt reciprocal square sin cos erf nan_to_num clone"
# The table of families is too coarse for arithmetic and for views.
_GROUPS = [
    _ACTIVATIONS,
    _UNARY,
    "add sub rsub mul div floor_divide remainder fmod pow maximum minimum",
    "addcmul addcdiv lerp where",
    "clamp clamp_min clamp_max hardtanh threshold relu",
    "floor ceil round trunc frac",
    "eq ne lt le gt ge",
    "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor",
    "logical_not bitwise_not isnan isinf isfinite",
    "sum mean prod amax amin max min logsumexp var std any all argmax argmin nansum",
    "cumsum cumprod softmax log_softmax sort",
    "matmul mm bmm mv linear",
    "addmm baddbmm addbmm addmv",
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d",
    "view reshape expand repeat flatten unflatten",
    "transpose permute t movedim flip roll",
    "squeeze unsqueeze select slice narrow",
    "cat stack",
    "split chunk unbind tensor_split split_with_sizes",
    "clone contiguous detach alias",
    "to type_as _to_copy",
    "zeros_like ones_like full_like",
    "zeros ones full",
    "tril triu",
    "masked_fill where",
    "gather index_select",
    "select_scatter slice_scatter",
    "max_pool2d avg_pool2d adaptive_avg_pool2d",
    "view_as reshape_as expand_as",
]
_BY_FAMILY = (Family.BATCH_NORM, Family.NORM, Family.LAYER_NORM, Family.MAX_POOL, Family.AVERAGE_POOL, Family.RESIZE)
_BY_FAMILY += (Family.SOFTMAX, Family.ACTIVATION)  # type: ignore[assignment]


@cache
def _neighbours(kind: str) -> tuple[list[str], list[str]]:
    """The operator's other forms, and its relatives."""
    plain = functional_name(kind) or kind
    name, family = plain.removeprefix("aten::").lstrip("_"), family_of(plain)
    names = [other for group in map(str.split, _GROUPS) if name in group for other in group]
    if not names and family in _BY_FAMILY:
        names = sorted(other for other, its in FAMILIES.items() if its is family and not other.startswith("_"))
    elif not names and any("pointwise" in schema.tags for schema in overloads(plain)):
        names = _UNARY.split()
    relatives = [f"aten::{other}{'_' * (plain != kind)}" for other in dict.fromkeys(names) if other != name]
    return [each for each in (plain, f"{plain}_") if _schemas(each)], [each for each in relatives if _schemas(each)]


@cache
def _schemas(kind: str) -> list[Schema]:
    """The overloads on tensors that can be run. A change of sizes in place is left to the generator.

    A view as another dtype shows the last bits of a float, which no pass has to keep.
    """
    return [
        schema
        for schema in overloads(kind)
        if (operator := operator_for(schema))
        and not operator.is_builtin
        and "inplace_view" not in schema.tags
        and not (kind.startswith("aten::view") and schema.overload == "dtype")
        and not any(argument.is_out or argument.type == types.ListType(types.STR) for argument in schema.arguments)
    ]


def other_operator(case: Case, chance: Random) -> Change | None:
    if not case.operators:
        return None
    node = chance.choice(case.operators)
    forms, relatives = _neighbours(node.kind)
    kinds = forms if not relatives or chance.random() < 0.45 else relatives
    schemas = [schema for schema in _schemas(chance.choice(kinds)) if schema is not node.schema] if kinds else []
    for schema in chance.sample(schemas, len(schemas)):
        if (arguments := _arguments(case, node, schema, chance)) is not None:
            alike = [each for each in case.operators if each.schema is node.schema]
            return _swap(alike if chance.random() < 0.25 else [node], schema, arguments)
    return None


def more_arguments(case: Case, chance: Random) -> Change | None:
    """An overload that takes an argument which this one lacks, as `div` may take a `rounding_mode`."""
    longer = [
        (node, schema)
        for node in case.operators
        for schema in _schemas(node.kind)
        if node.schema and schema.positions.keys() > node.schema.positions.keys()
    ]
    for node, schema in chance.sample(longer, len(longer)):
        if (arguments := _arguments(case, node, schema, chance)) is not None:
            return _swap([node], schema, arguments)
    return None


def _arguments(case: Case, node: Node, schema: Schema, chance: Random) -> list[Any] | None:
    """For each argument of the new overload, a `slice` that picks an input of the node, or a literal."""
    assert node.schema
    old, found = node.schema, list[Any]()
    for position, formal in enumerate(schema.arguments):
        is_unnamed = position < len(old.arguments) and old.arguments[position].name not in schema.positions
        is_operand = is_unnamed and not formal.has_default and not old.arguments[position].keyword_only
        source = old.positions.get(formal.name, position if is_operand else None)
        if source is not None and accepts(formal.type, node.inputs[source].type, {}):
            found.append(slice(source, source + 1))
        elif source is not None and (axis := _other_axis_form(case.held.get(node.inputs[source].id), formal)):
            found += axis
        elif formal.has_default and (schema.name != old.name or source is not None):
            found.append(formal.default)
        elif position and source is None and (options := choices(case, node, formal, None, chance)):
            found.append(chance.choice([each for each in options if each is not None] or options))
        elif formal.has_default:
            found.append(formal.default)
        else:
            return None
    return found


def _other_axis_form(given: Any, formal: Argument) -> list[Any]:
    """`max` takes one axis where `amax` takes a list. The result has the one that fits, or nothing."""
    forms = [[given]] if type(given) is int else given[:1] if isinstance(given, list) else []
    return [form for form in forms if isinstance(form, int | list) and types.is_instance(form, formal.type)]


def _swap(nodes: list[Node], schema: Schema, arguments: list[Any]) -> Change:
    pairs: list[tuple[Argument, Any]] = list(zip(schema.arguments, arguments, strict=True))

    def make(draft: Draft) -> None:
        for original in nodes:
            node = draft.node(original)
            inputs = [
                node.inputs[each.start] if isinstance(each, slice) else draft.operand(each, formal.type, formal.name)
                for formal, each in pairs
            ]
            _use_results(draft, draft.rebuild(node, schema, inputs).outputs[len(original.outputs) :])

    first, name = nodes[0], schema.name.removeprefix("aten::")
    new = [
        f"{formal.name}={spelled(formal, each)}"
        for formal, each in pairs
        if not isinstance(each, slice) and not (formal.has_default and each == formal.default)
    ]
    who, given = f"each {label(first)}" if len(nodes) > 1 else node_words(first), ", ".join(new)
    if schema.name == first.kind:
        return Change(f"the overload of {name}", f"{who} has {given or f'the overload {schema.overload}'}", make)
    cause = "a write" if schema.name == f"{first.kind}_" else f"another operator for {label(first)}"
    return Change(cause, f"{who} is {name}" + f" with {given}" * bool(given), make, variety=name)


def _use_results(draft: Draft, values: Sequence[Value]) -> None:
    """An operator's further results would else be dead, and the first pass of most pipelines would end the test."""
    for value in values:
        if value.type == types.TENSOR and value.node.block is draft.program.graph.block:
            use_at_end(draft, value)


def one_more_operator(case: Case, chance: Random) -> Change | None:
    """An operator comes between two others or after the last, which may complete a pattern that is new."""
    tail = case.program.graph.block.tail
    ends = [(tail, position, held) for position, value in enumerate(tail.inputs) if (held := case.tensor(value))]
    uses = ends if chance.random() < 0.4 else list(case.uses())
    if not uses:
        return None
    node, position, tensor = chance.choice(uses)
    axis, operand = (
        chance.randrange(tensor.rank or 1),
        made_up(chance, tensor.sizes[chance.randint(0, 1) :], tensor.dtype),
    )
    calls: list[tuple[Any, ...]] = [
        (chance.choice(["relu", "relu", "neg", "abs", "tanh", "sigmoid", "exp"]),),
        (chance.choice(["add", "sub", "mul", "div"]), chance.choice([0, 1, 1.0, 2, 0.5, -3.0])),
        (chance.choice(["add", "sub", "mul"]), operand),
        ("to", chance.choice(DTYPES).code),
        (chance.choice(["softmax", "cumsum", "unsqueeze"]), axis),
        (chance.choice(["sum", "amax", "mean"]), [axis], True),
        ("dropout", 0.5, False),
        chance.choice([("sort", axis), ("max", axis, True), ("cummax", axis), ("var_mean", [axis], False, True)]),
    ]
    name, *rest = chance.choice(calls)

    def make(draft: Draft) -> None:
        own = draft.node(node)
        given: list[Value] = [draft.operand(each) for each in rest]
        first, *further = draft.call(f"aten::{name}", own.inputs[position], *given).outputs
        draft.set_input(own, position, first)
        _use_results(draft, further)

    dtype = DType.from_code(rest[0]) if name == "to" else None
    cause, said = (dtype_cause(dtype), [str(dtype)]) if dtype else ("one more operator", [*map(repr, rest)])
    who = value_words(node.inputs[position]) if node is tail else operand_words(node, position)
    return Change(cause, f"{who} goes through {name}({', '.join(said)})", make, variety=name)


def same_operator_again(case: Case, chance: Random) -> Change | None:
    """An operator is applied to its own result, as cancellations and idempotence want it."""
    nodes = _unary_like(case)
    if not nodes:
        return None
    node = chance.choice(nodes)

    def make(draft: Draft) -> None:
        own = draft.node(node)
        draft.set_input(own, 0, draft.insert(own.kind, own.inputs, schema=own.schema).output)

    return Change("one more operator", f"{node_words(node)} is applied twice", make)


def _unary_like(case: Case) -> list[Node]:
    """The operators that make one tensor of their first argument."""
    nodes = [node for node in case.operators if len(node.outputs) == 1 and node.inputs]
    return [node for node in nodes if case.tensor(node.inputs[0]) and case.tensor(node.output)]


def one_less_operator(case: Case, chance: Random) -> Change | None:
    nodes = _unary_like(case)
    if len(nodes) < 3:
        return None
    node = chance.choice(nodes)

    def make(draft: Draft) -> None:
        own = draft.node(node)
        draft.replace(own, own.inputs[0])

    return Change("one operator less", f"{node_words(node)} is left out", make)
