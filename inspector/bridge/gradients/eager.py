"""The gradients of a captured program beside eager PyTorch's. Capture loses a custom `backward`, for one."""

from collections.abc import Collection
from typing import Any

import torch

from inspector.bridge.copying import faithful_copy
from inspector.bridge.eager import EagerStage
from inspector.bridge.gradients.comparing import difference
from inspector.bridge.gradients.computing import differentiate, gradients_of, tracked
from inspector.bridge.structures import plain
from inspector.errors import InspectorError, RunError, first_line
from inspector.ir.program import Program


def difference_from_eager(stage: EagerStage, program: Program, frozen: Collection[str]) -> str | None:
    model, convention = faithful_copy(stage.model), stage.captured.convention
    parameters = model.named_parameters() if isinstance(model, torch.nn.Module) else ()
    sources: dict[str, Any] = {f"parameter {path}": each for path, each in parameters if each.requires_grad}
    pairs = zip(program.arguments, convention.line_up(stage.arguments.copied()), strict=True)
    values = [tracked(value, f"input {argument.base_name}", sources) for argument, value in pairs]
    given = convention.with_values(stage.arguments, values)
    try:
        expected = differentiate(lambda: plain(model(*given.positional, **given.named)), sources)
    except Exception as error:
        raise InspectorError(f"eager PyTorch cannot compute the gradients: {first_line(error)}") from error
    try:
        return difference(expected, gradients_of(program, program.samples or (), False, frozen))
    except RunError as error:
        return str(error)
