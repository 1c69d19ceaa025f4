"""Device propagation as a pass: it writes devices into the types, one step a visited node."""

from dataclasses import replace

from inspector.analysis.dataflow import Facts
from inspector.analysis.device_walk import DeviceWalk, tensors_of
from inspector.analysis.explanation import label
from inspector.ir.graph import Node
from inspector.ir.types import TensorType, Type
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Outcome, Rewrite, rewrite


def has_settled(before: Facts, after: Facts) -> bool:
    """A device can take several trips to reach a value, so a loop is swept until a sweep changes nothing."""
    return before == after


@rewrite()
def take_input_types(node: Node, edit: Rewrite, given: list[Type]) -> Outcome:
    """Devices may rest on ranks, so the shapes that were given become part of the types too."""
    for value, type_ in zip(edit.program.arguments, given, strict=True):
        if isinstance(value.type, TensorType) and isinstance(type_, TensorType):
            sizes = value.type.sizes if type_.sizes is None else type_.sizes
            edit.set_type(value, replace(value.type, device=type_.device, sizes=sizes))
    listed = ", ".join(f"{value!r} is {value.type}" for value in tensors_of(node))
    return Applied(f"The walk starts from the inputs' types: {listed}.", title="inputs") if listed else None


@rewrite()
def write_devices(node: Node, edit: Rewrite, walk: DeviceWalk) -> Outcome:
    for value in tensors_of(node):
        assert isinstance(value.type, TensorType)
        edit.set_type(value, replace(value.type, device=walk.of(value).device))
    title = "loop merge" if node.kind == "prim::Param" else label(node)
    title += f" · {', '.join(f'{value!r} {walk.of(value)}' for value in tensors_of(node))}"
    if walk.sweeps:
        title = f"sweep {'.'.join(map(str, walk.sweeps.values()))} · {title}"
    reasons = [
        f"The last sweep brought {walk.widened[value]} back to {value!r}, so the body is swept again."
        for value in node.outputs
        if value in walk.widened
    ]
    reasons += map(walk.sentence, tensors_of(node))
    return Applied(" ".join(reasons), title=title, provisional=bool(walk.sweeps))


class _Recording(DeviceWalk):
    """Makes a step of each visit."""

    def __init__(self, driver: Driver, given: list[Type]) -> None:
        self._driver, self._has_settled = driver, driver.logic(has_settled)
        super().__init__(driver.aliases, given)

    def visit(self, node: Node) -> None:
        self._driver.attempt(write_devices, node, self)

    def is_settled(self, before: Facts, after: Facts) -> bool:
        return self._has_settled(before, after)


def propagate_device(driver: Driver) -> None:
    ask = driver.options.argument_types
    given = list(ask()) if ask else [value.type for value in driver.program.arguments]
    driver.attempt(take_input_types, driver.program.graph.block.head, given)
    _Recording(driver, given).start()
