"""The errors that reach the user. Each message names the cause and, where there is one, the way out."""

from collections.abc import Iterable


class InspectorError(Exception):
    """The input or the request cannot be used."""


class TextError(InspectorError):
    """A mistake at a known place in IR text or source. Lines and columns count from 1."""

    def __init__(self, problem: str, line: int, column: int) -> None:
        super().__init__(problem, line, column)
        self.problem, self.line, self.column = problem, line, column

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.problem}"


class NeedsInputs(InspectorError):
    """Inputs cannot be made up. The message gives the command line's way out, and `problem` is all but that."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.problem}: give --shapes, as in --shapes 1x3x224x224, or a file with --inputs"


class RunError(InspectorError):
    """The program raised, as it would in PyTorch. The interpreter fills in the site of the node."""

    site: tuple[int, ...] | None = None


class CannotRunError(RunError):
    """The program may be fine, but a kernel or a weight is missing here, or a limit was passed."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "", prefix: str = "") -> str:
    """The end of a message about an unknown name: '; did you mean freeze?'."""
    from difflib import get_close_matches

    hint = next((f"did you mean {prefix}{close}?" for close in get_close_matches(name, known, 1)), otherwise)
    return hint and f"; {hint}"


def first_line(error: BaseException) -> str:
    """The start of what someone else's exception says, to quote in a message."""
    said = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
    return said.strip()[:200].rstrip(".:")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 node', '3 nodes'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
