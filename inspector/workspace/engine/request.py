"""What the user asks to look at."""

from dataclasses import dataclass, field
from pathlib import Path

from inspector.formats.inputs import InputSpec
from inspector.formats.numbers import Numbers
from inspector.runtime.running import RunSettings

DEFAULT_PIPELINE = ("freeze",)
OFF = "-"
"""In front of a name among a request's passes, it switches that off."""


@dataclass(frozen=True)
class Request:
    """The command line makes the first, and the window replaces it as the user changes things."""

    files: tuple[Path, ...] = ()
    """Several are the successive stages of one program."""
    entry: str | None = None
    training: bool = False
    passes: tuple[str, ...] = ()
    """Passes and pipelines, in order; with none, the default, unless the files are stages."""
    step: int | None = None
    """The position to go to once the passes have got that far."""
    skip: frozenset[int] = frozenset()
    faults: frozenset[str] = frozenset()
    inputs: InputSpec = field(default_factory=InputSpec)
    settings: RunSettings = field(default_factory=RunSettings)
    tolerance: float | None = None
    """A share of each result's largest magnitude, in place of the error that rounding is measured to cause."""
    overlay: str | None = None
    numbers: Numbers | None = None
    """The user's own, for the overlay of that name."""
    plugins: tuple[Path, ...] = ()
    """The user's own code. Only the user names one: it is never stored in a file or read from one."""
    is_edited: bool = False
    """The program is the user's edit, and the file only gives it a name and inputs."""
    has_saved_steps: bool = False
    """The file brings a timeline of its own, which is shown unless passes are named. Opening it finds this out."""

    @property
    def shows_saved_steps(self) -> bool:
        return self.has_saved_steps and not self.passes

    @property
    def pipeline(self) -> tuple[str, ...]:
        if not self.passes:
            return DEFAULT_PIPELINE if len(self.files) < 2 and not self.has_saved_steps else ()
        stages = ["+".join(name * (not name.startswith(OFF)) for name in stage.split("+")) for stage in self.passes]
        return tuple(stage for stage in stages if stage.strip("+"))
