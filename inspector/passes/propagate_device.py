"""Device propagation as a pass: it writes devices into the types, one step a visited node."""

from dataclasses import replace

from inspector.analysis.dataflow import Facts
from inspector.analysis.devices import Devices
from inspector.analysis.explanation import label
from inspector.analysis.shapes import Shapes
from inspector.ir.graph import Node, Value
from inspector.ir.types import TensorType, Type
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Outcome, Rewrite, rewrite


def has_settled(before: Facts, after: Facts) -> bool:
    """A device can take several trips to reach a value, so a loop is swept until a sweep changes nothing."""
    return before == after


def _tensors(node: Node) -> list[Value]:
    return [value for value in node.outputs if isinstance(value.type, TensorType)]


@rewrite()
def take_input_types(node: Node, edit: Rewrite, given: list[Type]) -> Outcome:
    """Devices may rest on ranks, so the shapes that were given become part of the types too."""
    for value, type_ in zip(edit.program.arguments, given, strict=True):
        if isinstance(value.type, TensorType) and isinstance(type_, TensorType):
            sizes = value.type.sizes if type_.sizes is None else type_.sizes
            edit.set_type(value, replace(value.type, device=type_.device, sizes=sizes))
    listed = ", ".join(f"{value!r} is {value.type}" for value in _tensors(node))
    return Applied(f"The walk starts from the inputs' types: {listed}.", title="inputs") if listed else None


@rewrite()
def write_devices(node: Node, edit: Rewrite, devices: Devices, sweeps: list[int]) -> Outcome:
    for value in _tensors(node):
        assert isinstance(value.type, TensorType)
        edit.set_type(value, replace(value.type, device=devices.of(value).device))
    title = "loop merge" if node.kind == "prim::Param" else label(node)
    title += f" · {', '.join(f'{value!r} {devices.of(value)}' for value in _tensors(node))}"
    if sweeps:
        title = f"sweep {'.'.join(map(str, sweeps))} · {title}"
    return Applied(" ".join(map(devices.sentence, _tensors(node))), title=title, provisional=bool(sweeps))


class _Stepping(Devices):
    """Once the analysis knows what the containers hold, it walks the graph again, recording each visit."""

    def __init__(self, driver: Driver, given: list[Type]) -> None:
        self._driver: Driver | None = None
        self._sweeps: list[int] = []
        self._has_settled = driver.logic(has_settled)
        super().__init__(Shapes(driver.aliases, given), given)
        self._driver = driver

    def define(self, node: Node, facts: Facts) -> None:
        super().define(node, facts)
        is_given = node.kind == "prim::Constant" or node is self.program.graph.block.head
        if self._driver and _tensors(node) and not is_given:
            self._driver.attempt(write_devices, node, self, self._sweeps)

    def is_settled(self, before: Facts, after: Facts) -> bool:
        return self._has_settled(before, after)

    def loop(self, node: Node) -> Facts:
        self._sweeps.append(0)
        facts = super().loop(node)
        self._sweeps.pop()
        return facts

    def sweep(self, loop: Node, parameters: Facts) -> Facts | None:
        self._sweeps[-1] += 1
        return super().sweep(loop, parameters)


def propagate_device(driver: Driver) -> None:
    ask = driver.options.argument_types
    given = list(ask()) if ask else [value.type for value in driver.program.arguments]
    driver.attempt(take_input_types, driver.program.graph.block.head, given)
    _Stepping(driver, given).walk_graph()
