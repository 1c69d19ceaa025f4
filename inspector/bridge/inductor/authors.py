"""Who made a change that no hook announced, as told by the Python stack at the time."""

import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from inspector.bridge.fx.watch import Caller, Note, Watch, watching
from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.snapshots import Camera

_TORCH = str(Path(torch.__file__).parent) + os.sep
_DEPTH = 8


def is_pytorchs(file: str) -> bool:
    return file.startswith(_TORCH)


class Authors:
    def __init__(self) -> None:
        self._watch: Watch | None = None
        self._undo = ExitStack()

    def resume(self) -> None:
        self._watch = self._watch or self._undo.enter_context(watching(_DEPTH))

    def pause(self) -> None:
        """Tracing and code generation make very many nodes, and noting each would slow them."""
        self._undo.close()
        self._watch = None

    @property
    def has_notes(self) -> bool:
        return self._watch is None or self._watch.has_news

    def take(self, camera: Camera) -> dict[str, Note]:
        """What was done to the camera's graph since it was last asked, by key."""
        if self._watch is None:
            return {}
        notes, self._watch.notes, self._watch.replaced = self._watch.notes, {}, {}
        self._watch.take()
        return {key: note for node, note in notes.items() if (key := camera.known_key(node))}


def _within_pass(stack: Sequence[Caller]) -> list[Caller]:
    """The frames from the one that changed a node out to the pass, without the machinery around and below them."""
    frames: list[Caller] = []
    for frame in stack:
        if hooks.runs_passes(frame.code):
            return frames or [frame]
        if not hooks.is_helper(frame.code):
            frames.append(frame)
    return frames


def common_author(notes: Collection[Note]) -> tuple[str, Caller] | None:
    """The innermost function under which all of this was done, with its name."""
    stacks = [_within_pass(note.stack) or list(note.stack[:1]) for note in notes]
    for frame in stacks[0] if stacks else ():
        is_named = not frame.code.co_name.startswith("<")
        if is_named and all(any(each.code is frame.code for each in stack) for stack in stacks):
            return _name(frame), frame
    return None


def _name(frame: Caller) -> str:
    if frame.owner and not issubclass(frame.owner, torch.nn.Module):
        return frame.owner.__name__
    return frame.code.co_qualname.partition(".<locals>")[0] if is_pytorchs(frame.code.co_filename) else frame.name


def outermost_function(notes: Collection[Note]) -> tuple[str, str | None] | None:
    """The function that a phase called to do this, and how to disable it, if it can be."""
    for note in sorted(notes, key=lambda note: -note.order):
        if frames := _within_pass(note.stack):
            callers: list[Any] = list(note.stack[note.stack.index(frames[-1]) + 1 :])
            is_called = callers and hooks.runs_passes(callers[0].code) and not hooks.runs_passes(frames[-1].code)
            return _name(frames[-1]), hooks.name_to_disable(frames[-1].code, callers[0].code) if is_called else None
    return None
