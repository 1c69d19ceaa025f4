"""The forward hooks of the root module. Those of a submodule are calls in its parent's code already."""

import ast

from inspector.formats.torchscript import syntax
from inspector.formats.torchscript.definitions import Function


def with_hooks(method: Function) -> Function:
    """What calling the module does: `forward` itself, or a method `__call__` that runs the hooks around it."""
    owner, forward = method.owner, method.syntax
    if owner is None or forward.name != "forward" or not forward.args.args:
        return method
    before, after = (
        [owner.methods[name].syntax for name in owner.listed(listing) if name in owner.methods]
        for listing in ("__forward_pre_hooks__", "__forward_hooks__")
    )
    if not before and not after:
        return method
    receiver, *parameters = (argument.arg for argument in forward.args.args)
    lines = [f"_inputs = ({''.join(f'{name}, ' for name in parameters)})"]
    for hook in before:
        call = f"{receiver}.{hook.name}(_inputs)"
        is_whole = hook.returns and ast.unparse(hook.returns) == _inputs_type(hook)
        lines.append(call if _returns_nothing(hook) else f"_inputs = {call}" if is_whole else f"_inputs = ({call},)")
    lines.append(f"_output = {receiver}.forward(*_inputs)")
    for hook in after:
        call = f"{receiver}.{hook.name}(_inputs, _output)"
        lines.append(call if _returns_nothing(hook) else f"_output = {call}")
    body = syntax.parse("\n".join([*lines, "return _output"])).body
    definition = ast.copy_location(ast.FunctionDef("__call__", forward.args, body, [], None, None), forward)
    for statement in body:
        for node in ast.walk(statement):
            ast.copy_location(node, forward)
    owner.methods["__call__"] = Function(f"{owner.name}.__call__", definition, method.file, owner)
    return owner.methods["__call__"]


def _returns_nothing(hook: ast.FunctionDef) -> bool:
    return hook.returns is None or ast.unparse(hook.returns) in ("None", "NoneType")


def _inputs_type(hook: ast.FunctionDef) -> str:
    return "".join(ast.unparse(argument.annotation) for argument in hook.args.args[1:2] if argument.annotation)
