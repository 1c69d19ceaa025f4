"""Noting which FX nodes a pass makes, changes and erases, in what order, and from which of its lines."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from torch import fx

from inspector.bridge.patching import patched
from inspector.ir.graph import SourceLocation

_MEANING = frozenset({"target", "op", "args", "kwargs"})
_DEEPEST = 12


class Caller(NamedTuple):
    code: CodeType
    line: int
    owner: type | None
    """The class of its `self`."""

    @property
    def name(self) -> str:
        """The class of a pass object, or else the function."""
        is_entry = self.owner and self.code.co_name in ("call", "__call__", "run", "apply", "forward")
        return self.owner.__name__ if self.owner and is_entry else function_name(self.code.co_qualname)

    @property
    def source(self) -> SourceLocation:
        return SourceLocation(self.code.co_filename, self.line)


class Note(NamedTuple):
    order: int
    stack: tuple[Caller, ...]
    """The innermost frame first, without those of FX itself."""


def function_name(qualified: str) -> str:
    """Without the functions around it, unless it is only a lambda or a comprehension."""
    parts = qualified.split(".<locals>.")
    return next((part for part in reversed(parts) if "<" not in part), parts[-1].strip("<>"))


class Watch:
    def __init__(self, depth: int) -> None:
        self.notes: dict[Any, Note] = {}
        """The last thing that was done to each node, apart from giving it an input in the place of another."""
        self.replaced: dict[Any, Any] = {}
        """Each node whose uses were given to another, with that one."""
        self._touched: dict[Any, None] = {}
        self._moved: set[Any] = set()
        self._depth, self._count, self._is_making = depth, 0, False

    def take(self) -> list[Any] | None:
        """The nodes that were touched since it was last asked; None if one was moved, which takes a whole scan."""
        touched, has_moves = list(self._touched), bool(self._moved)
        self._touched, self._moved = {}, set()
        return None if has_moves else touched

    @property
    def has_news(self) -> bool:
        return bool(self._touched or self._moved)

    def note(self, node: Any) -> None:
        self._count += 1
        self.notes[node], self._touched[node] = Note(self._count, callers(self._depth)), None

    def _create_node(self, original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        was_making, self._is_making = self._is_making, True
        try:
            node = original(*arguments, **keywords)
        finally:
            self._is_making = was_making
        self.note(node)
        return node

    def _erase_node(self, original: Callable[..., Any], graph: Any, to_erase: Any) -> Any:
        earlier = self.notes.get(to_erase)  # First, as in PyTorch 2.6 erasing sets the node's arguments.
        result = original(graph, to_erase)
        self.note(to_erase)
        # The line that replaced a node made the rewrite, and not the clean-up that erases it.
        if earlier and to_erase in self.replaced:
            self.notes[to_erase] = self.notes[to_erase]._replace(stack=earlier.stack)
        return result

    def _set_attribute(self, original: Callable[..., Any], node: Any, name: str, value: Any) -> None:
        original(node, name, value)
        if name in _MEANING and not self._is_making:
            self.note(node)

    def _change_input(self, original: Callable[..., Any], node: Any, *arguments: Any, **keywords: Any) -> None:
        original(node, *arguments, **keywords)
        self.note(node)

    def _replace_all(
        self, original: Callable[..., Any], node: Any, replace_with: Any, *rest: Any, **keywords: Any
    ) -> Any:
        users = original(node, replace_with, *rest, **keywords)
        self._touched.update(dict.fromkeys(users))
        self.replaced[node] = replace_with
        self.note(node)
        return users

    def _move(self, original: Callable[..., Any], node: Any, x: Any) -> None:
        original(node, x)
        if not self._is_making:
            self._moved.add(x)
            self.note(x)


@cache
def _is_plumbing(file: str) -> bool:
    """FX's own core, the standard library and the bridge only do what a pass tells them."""
    folder = Path(file).parent
    return folder in (Path(fx.__file__).parent, Path(copy.__file__).parent) or folder.is_relative_to(
        Path(__file__).parents[1]
    )


def callers(depth: int = 1) -> tuple[Caller, ...]:
    found: list[Caller] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(found) < depth:
        code = frame.f_code
        if not _is_plumbing(code.co_filename):
            owner = type(frame.f_locals.get("self")) if code.co_varnames[:1] == ("self",) else None
            found.append(Caller(code, frame.f_lineno, owner))
        frame = frame.f_back
    return tuple(found)


@contextmanager
def watching(depth: int = _DEEPEST) -> Iterator[Watch]:
    """Watch every FX graph for a while. A note keeps `depth` frames of its stack."""
    watch = Watch(depth)
    hooks: list[tuple[Any, str, Callable[..., Any]]] = [
        (fx.Graph, "create_node", watch._create_node),
        (fx.Graph, "erase_node", watch._erase_node),
        (fx.Node, "__setattr__", watch._set_attribute),
        (fx.Node, "insert_arg", watch._change_input),
        (fx.Node, "replace_input_with", watch._change_input),
        (fx.Node, "replace_all_uses_with", watch._replace_all),
        (fx.Node, "prepend", watch._move),
        (fx.Node, "append", watch._move),
    ]
    with ExitStack() as stack:
        for owner, name, hook in hooks:
            stack.enter_context(patched(owner, name, hook))
        yield watch
