"""Functions that a table can list without importing them, which keeps start-up short."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


class Deferred:
    """The function `module:name` of this package, imported when it is first called or inspected."""

    def __init__(self, path: str) -> None:
        self.path = path

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """The function itself. `inspect.signature` looks for it under this name."""
        module, _, name = self.path.partition(":")
        function: Callable[..., Any] = getattr(import_module(f"inspector.{module}"), name)
        return function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*arguments, **keywords)
