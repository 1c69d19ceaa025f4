"""Live FX graphs, each with a signature that maps its calling convention to the reference's.

A stage may lift weights to inputs, flatten its results, return mutations or drop arguments. The importer undoes all of
that, so every stage of a timeline takes and returns the same things.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import torch


@dataclass(frozen=True)
class Argument:
    """One of the caller's arguments. `only` holds the one value that export specialized it to, if it did."""

    index: int
    only: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class Weight:
    """A tensor of the model. `role` is `parameter`, `buffer` or empty."""

    path: str
    tensor: Any
    role: str = "parameter"


@dataclass(frozen=True, eq=False)
class Fixed:
    value: Any


@dataclass(frozen=True)
class Size:
    """One size of one of the caller's arguments."""

    index: int
    dimension: int


@dataclass(frozen=True)
class Written:
    """An output that is the new contents of the placeholder at this position."""

    position: int


class Returned(Enum):
    RESULT = "result"
    DROPPED = "dropped"


RESULT, DROPPED = Returned.RESULT, Returned.DROPPED
Input = Argument | Weight | Fixed | Size
Output = Returned | Written


@dataclass(frozen=True)
class Signature:
    inputs: Sequence[Input] | None = None
    """What each placeholder stands for. With None they are the caller's arguments."""
    outputs: Sequence[Output] | None = None
    """What each output stands for. With None they are all results."""
    out_spec: Any = None
    """The pytree spec of the containers around the results."""


class Form:
    """A live graph and the module that holds its attributes. `exported` is the program that it belongs to, if any."""

    def __init__(
        self, module: Any, signature: Signature | None = None, graph: Any = None, exported: Any = None
    ) -> None:
        self.module, self.signature, self.exported = module, signature or Signature(), exported
        self._graph = graph

    @property
    def graph(self) -> Any:
        """A pass may give the module another graph."""
        return self.module.graph if self._graph is None else self._graph

    @property
    def placeholders(self) -> list[Any]:
        return [node for node in self.graph.nodes if node.op == "placeholder"]

    @property
    def model(self) -> Any:
        """What the user would call the model."""
        return self.module if self.exported is None else self.exported


def form_of(model: Any) -> Form:
    """Of a `GraphModule` or an `ExportedProgram`."""
    if isinstance(model, torch.export.ExportedProgram):
        return Form(model.graph_module, _exported_signature(model), exported=model)
    flattening = getattr(model.graph._codegen, "pytree_info", None)
    return Form(model, Signature(out_spec=flattening and flattening.out_spec))


def _exported_signature(program: Any) -> Signature:
    held = {**program.state_dict, **program.constants}
    inputs: list[Input] = []
    positions: dict[str, int] = {}
    arguments = 0
    for position, spec in enumerate(program.graph_signature.input_specs):
        kind = spec.kind.name.lower()
        positions[spec.target or spec.arg.name] = position
        if kind == "user_input":
            inputs.append(Argument(arguments, (spec.arg.value,) if hasattr(spec.arg, "value") else ()))
            arguments += 1
        elif isinstance(held.get(spec.target), torch.Tensor):
            inputs.append(Weight(spec.target, held[spec.target], kind if kind in ("parameter", "buffer") else ""))
        else:
            inputs.append(Fixed(None if kind == "token" else held[spec.target]))
    outputs: list[Output] = []
    for spec in program.graph_signature.output_specs:
        if spec.kind.name.endswith("MUTATION"):
            outputs.append(Written(positions[spec.target]))
        else:
            outputs.append(RESULT if spec.kind.name in ("USER_OUTPUT", "LOSS_OUTPUT") else DROPPED)
    return Signature(inputs, outputs, program.call_spec.out_spec)
