"""What the user asks to look at."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.formats.inputs import InputSpec
from inspector.runtime.running import RunSettings

if TYPE_CHECKING:
    from inspector.formats.calibration import Calibration
    from inspector.formats.numbers import Numbers

DEFAULT_PIPELINE = ("freeze",)
NO_PASSES = ("-freeze",)
"""Passes that are all switched off. Naming none would ask for the default."""


@dataclass(frozen=True)
class Request:
    """The files, passes, inputs and settings of an investigation, as a command, a call or the window gives them."""

    files: tuple[Path, ...] = ()
    """Several are the successive stages of one program."""
    entry: str | None = None
    training: bool = False
    passes: tuple[str, ...] = ()
    """The pipeline as the user wrote it. With none, the source of the steps decides."""
    step: int | None = None
    """The position to go to once the passes have got that far."""
    skip: frozenset[int] = frozenset()
    faults: frozenset[str] = frozenset()
    inputs: InputSpec = field(default_factory=InputSpec)
    calibration: Calibration | None = None
    """The batches that static quantization finds its ranges on, in place of the inputs."""
    settings: RunSettings = field(default_factory=RunSettings)
    tolerance: float | None = None
    """A share of each result's largest magnitude, in place of the error that rounding is measured to cause."""
    min_snr: float | None = None
    """In decibels. A lossy result below it is different."""
    overlay: str | None = None
    numbers: Numbers | None = None
    """The user's own, for the overlay of that name."""
    plugins: tuple[Path, ...] = ()
    """The user's own code. Only the user names one: it is never stored in a file or read from one."""
    backward: bool = False
    """Whether the gradients of the inputs and the parameters are compared too."""
    is_edited: bool = False
    """The program is the user's edit, and the file only gives it a name and inputs."""
