"""Calls of Python code that have no operators to stand for them. Only the process that read them can run them."""

from collections.abc import Callable, Sequence
from typing import Any, Self

NAMESPACE = "python"


class PythonCall(str):
    """The `call` attribute of a `python::` node: its text, which is all that is saved, and the live function."""

    function: Callable[[Sequence[Any]], Any]
    """Takes the node's inputs as PyTorch's values."""
    identity: object
    """Two calls with the same text are the same only if they share this."""

    def __new__(cls, text: str, function: Callable[[Sequence[Any]], Any], identity: object) -> Self:
        call = super().__new__(cls, text)
        call.function, call.identity = function, identity
        return call

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str.__str__(self),)
