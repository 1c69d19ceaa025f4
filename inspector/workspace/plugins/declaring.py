"""The decorators that mark what a plugin offers. Loading it finds the marked names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from inspector.passes.rules import Rule
from inspector.workspace.plugins.facades import Value


@dataclass(frozen=True)
class Declared:
    """A pass, kernel or overlay that a plugin has marked with a decorator."""

    kind: Literal["pass", "fx pass", "kernel", "overlay"]
    function: Callable[..., Any]
    operators: tuple[str, ...] = ()
    rule: Rule | None = None
    """For a pass that is one rule, tried on every node."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """It stays callable, so that one pass or kernel can use another."""
        return arguments[0].sweep(self.rule) if self.rule else self.function(*arguments, **keywords)

    @property
    def name(self) -> str:
        return self.function.__name__.strip("_").replace("_", "-")

    @property
    def summary(self) -> str:
        return " ".join((self.function.__doc__ or "From a plugin.").strip().partition("\n\n")[0].split())


def graph_pass(body: Rule | Callable[[Any], object]) -> Declared:
    """A pass of one rule, or a function that gives rules to a sweeper. `my_pass` is called `my-pass` in a pipeline."""
    return Declared("pass", body.function, rule=body) if isinstance(body, Rule) else Declared("pass", _plain(body))


def fx_pass(function: Callable[[Any], Any]) -> Declared:
    """A pass that edits a `torch.fx.GraphModule` in place, or returns another. It needs torch."""
    return Declared("fx pass", _plain(function))


def kernel(*operators: str) -> Callable[[Callable[..., Any]], Declared]:
    """The function that runs these operators, such as `aten::gelu`, `aten::max.dim` or `mine::fused`."""
    if not operators or not all(isinstance(name, str) and "::" in name for name in operators):
        raise TypeError('kernel takes the names of operators, as in @kernel("aten::gelu")')
    return lambda function: Declared("kernel", _plain(function), operators)


def overlay(function: Callable[[Value, tuple[int | None, ...] | None], str | float | None]) -> Declared:
    """Colours each value by a word or an amount. The function gets the value and, if its rank is known, its sizes."""
    return Declared("overlay", _plain(function))


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    if not hasattr(function, "__code__"):
        raise TypeError(f"this decorator goes on a function, and not on a {type(function).__name__}")
    return function
