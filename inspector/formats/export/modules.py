"""The module tree of an exported program, rebuilt from the dotted paths of its weights."""

from collections.abc import Mapping, Sequence

from inspector import limits
from inspector.formats.export.encoding import identifier
from inspector.ir import types
from inspector.ir.program import ClassDefinition
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object

_UNNAMED = "torch.nn.modules.module.Module"


def module_tree(
    weights: Mapping[str, Tensor], roles: Mapping[str, str], class_names: Mapping[str, str]
) -> tuple[Object, dict[str, ClassDefinition]]:
    """The root, whose class has a `forward`, and all classes. `roles` has `parameter` or `buffer` for some paths."""
    modules = {"": Object("")}
    for path, tensor in weights.items():
        *steps, name = path.split(".")
        if len(steps) >= limits.NESTING:
            raise RecursionError
        module = modules[""]
        for depth, step in enumerate(steps, 1):
            inner = modules.setdefault(".".join(steps[:depth]), Object(""))
            if module.slots.setdefault(step, inner) is not inner:
                raise ValueError(f"{path} lies inside a tensor")
            module = inner
        if module.slots.setdefault(name, tensor) is not tensor:
            raise ValueError(f"{path} is both a module and a tensor")

    classes: dict[str, ClassDefinition] = {}
    names: dict[object, str] = {}
    for path, module in reversed(modules.items()):  # Inner modules come first, as the outer ones' types name them.
        attributes = {name: types.unshaped(types.type_of(held)) for name, held in module.slots.items()}
        parameters, buffers = (_with_role(role, path, list(attributes), roles) for role in ("parameter", "buffer"))
        python_name = class_names.get(path, _UNNAMED)
        # As in TorchScript, modules of one class share a type only if their attributes agree.
        key = python_name, tuple(attributes.items()), parameters, buffers, bool(path)
        if key not in names:
            name = _qualified(python_name, None)
            name = names[key] = _qualified(python_name, len(classes)) if name in classes else name
            methods = {} if path else {"forward": f"{name}.forward"}
            classes[name] = ClassDefinition(name, attributes, methods, parameters=parameters, buffers=buffers)
        module.class_name = names[key]
    return modules[""], classes


def _with_role(role: str, path: str, names: Sequence[str], roles: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(name for name in names if roles.get(f"{path}.{name}" if path else name) == role)


def _qualified(python_name: str, mangle: int | None) -> str:
    *package, name = map(identifier, python_name.removeprefix("__main__.").removeprefix("torch.classes.").split("."))
    return ".".join(["__torch__", *package, *([] if mangle is None else [f"___torch_mangle_{mangle}"]), name])
