"""Running the program on the user's inputs, which only calibration and memory planning may do."""

from collections.abc import Sequence
from typing import Any

from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.passes.driver import Driver
from inspector.runtime.interpreter import Hook
from inspector.runtime.running import run


def sample_inputs(driver: Driver, purpose: str) -> Sequence[Any]:
    """`purpose` starts the message if there are none."""
    if driver.options.inputs is None:
        if driver.program.arguments:
            raise InspectorError(f"{purpose} needs inputs, and there are none; give --inputs")
        return []
    try:
        return driver.options.inputs()
    except InspectorError as error:
        raise InspectorError(f"{purpose} needs inputs: {error}") from error


def run_sample(driver: Driver, purpose: str, inputs: Sequence[Any], hook: Hook) -> None:
    try:
        run(driver.program, inputs, driver.options.settings, [hook])
    except CannotRunError as error:
        raise CannotRunError(f"{purpose} has to run the program, but {error}") from error
    except RunError as error:
        raise InspectorError(f"{purpose} has to run the program, but it raises on these inputs: {error}") from error
