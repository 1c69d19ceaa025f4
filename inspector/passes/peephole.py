"""Peepholes: small local rewrites. Each keeps dtypes, copies and the sign of zero."""

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.analysis.shape_facts import fact_text, is_known
from inspector.ir import types
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.printer import literal
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast, remove_branch_output, remove_carried, why_not_shared
from inspector.passes.tuples import read_built_container

_NEUTRAL = {"aten::add": 0, "aten::sub": 0, "aten::mul": 1, "aten::div": 1}


@rewrite()
def fold_known_result(node: Node, edit: Rewrite) -> Outcome:
    """Ranks, sizes and dtypes that the types or earlier checks settle need not be read at run time."""
    if (
        len(node.outputs) != 1
        or not node.inputs
        or not node.output.uses
        or isinstance(node.output.type, types.TensorType)
    ):
        return None
    value, fact = node.output, edit.shapes.of(node.output)
    if not is_known(fact) or not effects.is_pure(node) or not types.is_instance(fact, value.type):
        return None
    if edit.aliases.writer(value) or edit.aliases.escapes(value):
        return None
    operand = edit.shapes.at(node, 0)
    known = (
        f"{node.inputs[0]!r} is {fact_text(operand) or 'a tensor'} here"
        if isinstance(operand, types.TensorType)
        else "Its inputs are known"
    )
    edit.replace(node, edit.constant(fact, value.type if isinstance(fact, list | tuple) else None, value.base_name))
    return Applied(
        f"{known}, from the types, the operators and the checks before it. So {label(node)} gives {literal(fact)}."
    )


@rewrite("prim::unchecked_cast", "prim::unchecked_unwrap_optional")
def remove_needless_cast(node: Node, edit: Rewrite) -> Outcome:
    if not types.is_subtype(node.inputs[0].type, node.output.type):
        return None
    edit.replace(node, node.inputs[0])
    return Applied(f"{node.inputs[0]!r} already has that type.")


@rewrite("aten::detach", "aten::alias", "aten::view_as", "aten::expand_as", "aten::reshape_as", "aten::type_as")
def remove_identity(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.inputs[-1] is not node.inputs[0]:
        return None
    return _forward_view(node, edit, node.inputs[0], f"{label(node)} gives the same elements in the same memory.")


@rewrite("aten::t", "aten::transpose")
def cancel_transposes(node: Node, edit: Rewrite) -> Outcome:
    inner = node.inputs[0].node
    if not node.schema or inner.schema is not node.schema:
        return None
    axes, inner_axes = ([value.constant for value in each.inputs[1:]] for each in (node, inner))
    if NOT_CONSTANT in (*axes, *inner_axes) or sorted(axes) != sorted(inner_axes):
        return Declined("The two transposes may swap different axes.")
    return _forward_view(node, edit, inner.inputs[0], "Swapping the same axes twice gives the tensor back.")


def _forward_view(node: Node, edit: Rewrite, base: Value, reason: str) -> Outcome:
    if edit.aliases.is_reshaped(base):
        return Declined(f"{base!r} or its view may be reshaped in place, and the other must not be.")
    edit.replace(node, base)
    return Applied(reason)


@rewrite("aten::to")
def remove_needless_conversion(node: Node, edit: Rewrite) -> Outcome:
    if not node.schema or node.schema.overload != "dtype":
        return None
    dtype = edit.shapes.tensor_at(node, 0).dtype
    if dtype is None or [node.constant(name) for name in ("dtype", "copy", "memory_format")] != [
        dtype.code,
        False,
        None,
    ]:
        return None
    edit.replace(node, node.inputs[0])
    return Applied(f"{node.inputs[0]!r} is already {dtype}, so `to` returns the tensor itself.")


@rewrite(*_NEUTRAL)
def remove_neutral_operand(node: Node, edit: Rewrite) -> Outcome:
    """`x * 1` has the values of `x`, but it is a copy, and it may have another dtype or layout."""
    if not node.schema or not isinstance(node.output.type, types.TensorType) or in_autocast(node):
        return None
    x, operand, *rest = node.inputs
    if type(operand.constant) not in (int, float) or operand.constant != _NEUTRAL[node.kind]:
        return None
    if any(value.constant not in (1, None) for value in rest):
        return None
    before, after = edit.shapes.tensor_at(node, 0).dtype, edit.shapes.of(node.output).dtype
    if before is None or before is not after:
        return Declined(f"The result may have another dtype than {x!r}: a bool tensor times 1 is int64.")
    if before.category > 1 and (before.is_complex or node.kind == "aten::add" or repr(operand.constant) == "-0.0"):
        return Declined("It is not neutral for every value: -0.0 + 0 is 0.0.")
    if reason := why_not_shared(edit.aliases, x, node.output):
        return Declined(f"It makes a copy. {reason}")
    if not edit.aliases.is_fresh(x):
        return Declined(f"It makes a dense copy, and {x!r} may have gaps that a later view cannot take.")
    edit.replace(node, x)
    return Applied(f"{label(node)} by {operand.constant} changes neither values nor dtype, and nothing needs the copy.")


@rewrite("aten::__not__")
def cancel_negations(node: Node, edit: Rewrite) -> Outcome:
    inner = node.inputs[0].node
    if inner.kind != "aten::__not__":
        return None
    edit.replace(node, inner.inputs[0])
    return Applied("Two negations cancel.")


@rewrite("aten::Int", "aten::IntImplicit", "aten::ScalarImplicit")
def cancel_number_to_tensor(node: Node, edit: Rewrite) -> Outcome:
    """Tracing wraps every size in a tensor, and unwraps it again."""
    wrap = node.inputs[0].node
    if wrap.kind != "prim::NumToTensor" or wrap.inputs[0].type != types.INT or edit.aliases.writer(wrap.output):
        return None
    edit.replace(node, wrap.inputs[0])
    return Applied("The int is put in a tensor only to be taken out again.")


@rewrite("prim::If")
def simplify_branch_outputs(node: Node, edit: Rewrite) -> Outcome:
    gone = []
    for value, first, second in zip(node.outputs, *(block.results for block in node.blocks), strict=True):
        is_condition = first.constant is True and second.constant is False
        if first is second or is_condition:
            edit.replace_uses(value, node.inputs[0] if is_condition else first)
            remove_branch_output(edit, value)
            gone.append(repr(value))
    return Applied(f"{', '.join(gone)}: both branches give the same value, or just the condition.") if gone else None


@rewrite("prim::Loop")
def hoist_unchanged(node: Node, edit: Rewrite) -> Outcome:
    (body,) = node.blocks
    gone = []
    for slot in reversed(range(len(node.outputs))):
        initial, parameter = node.inputs[2 + slot], body.parameters[1 + slot]
        if body.results[1 + slot] in (parameter, initial):
            edit.replace_uses(parameter, initial)
            edit.replace_uses(node.outputs[slot], initial)
            remove_carried(edit, node, slot)
            gone.append(repr(initial))
    return Applied(f"The loop carries {', '.join(gone)} round unchanged.") if gone else None


def peephole(driver: Driver) -> None:
    driver.sweep(
        fold_known_result,
        remove_needless_cast,
        remove_identity,
        cancel_transposes,
        remove_needless_conversion,
        remove_neutral_operand,
        cancel_negations,
        cancel_number_to_tensor,
        read_built_container,
        simplify_branch_outputs,
        hoist_unchanged,
    )
