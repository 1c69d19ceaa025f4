"""What a pipeline is told beside the program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inspector.formats.calibration import Calibration
from inspector.ir.types import Type
from inspector.runtime.running import RunSettings


@dataclass(frozen=True)
class Options:
    skip: frozenset[int] = frozenset()
    """The numbers of the rewrites to leave out."""
    stop: int | None = None
    """Stop after this many rewrites."""
    faults: frozenset[str] = frozenset()
    settings: RunSettings = RunSettings()  # noqa: RUF009 (it is frozen)
    inputs: Callable[[], Sequence[Any]] | None = None
    """Gives sample arguments. Only calibration and memory planning ask: no other rewrite may rest on a sample."""
    argument_types: Callable[[], Sequence[Type]] | None = None
    """Gives the devices and shapes that the user set. Only `propagate-device` asks."""
    calibration: Calibration | None = None
    """The batches to calibrate on, in place of the sample arguments."""
    progress: Callable[[str, int, int], object] | None = None
    """Hears what a long pass is doing, how much of it is done, and of how much, or 0 if that is not known."""
