"""Running the user's script with `torch.compile` recorded. torch is imported when the script imports it, if at all.

A script may set the environment first, which torch reads as it is imported.
"""

import importlib.util
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inspector.formats.recording.file import Recording

if TYPE_CHECKING:
    from inspector.bridge.inductor.session import Session

_DYNAMO = "torch._dynamo"


class Ran(NamedTuple):
    recording: Callable[[], Recording] | None
    """Makes the recording; None if nothing was compiled."""
    ending: BaseException | None
    """What the script raised, if anything."""


def run_script(path: Path, arguments: Sequence[str], calls: int, graphs: int) -> Ran:
    sessions: list[Session] = []
    ending = None
    with ExitStack() as stack:

        def start() -> None:
            from inspector.bridge.inductor.session import Session

            sessions.append(stack.enter_context(Session(calls, graphs)))

        stack.enter_context(_after_import(_DYNAMO, start))
        stack.enter_context(_as_main(path, arguments))
        try:
            runpy.run_path(str(path), run_name="__main__")
        except BaseException as error:
            ending = error
    if not sessions or not sessions[0].compilations:
        return Ran(None, ending)
    return Ran(lambda: _recording(sessions[0], graphs), ending)


def _recording(session: "Session", graphs: int) -> Recording:
    from inspector.bridge.inductor.recordings import recording_of
    from inspector.bridge.inductor.running import Recorded

    notices = [*session.notices, "A script is run only once, so Dynamo's own graphs were not held against eager."]
    if session.unrecorded_graphs:
        notices.append(
            f"Only the first {graphs:,} graphs were recorded, and {session.unrecorded_graphs:,} more were not."
        )
    return recording_of(Recorded(session.compilations, notices))


@contextmanager
def _as_main(path: Path, arguments: Sequence[str]) -> Iterator[None]:
    argv, search_path = sys.argv, list(sys.path)
    sys.argv, sys.path[:1] = [str(path), *arguments], [str(path.resolve().parent), *sys.path[:1]]
    try:
        yield
    finally:
        sys.argv, sys.path[:] = argv, search_path


@contextmanager
def _after_import(name: str, then: Callable[[], None]) -> Iterator[None]:
    class Finder(MetaPathFinder):
        def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
            if fullname != name:
                return None
            sys.meta_path.remove(self)
            spec: Any = importlib.util.find_spec(name)
            execute = spec.loader.exec_module

            def execute_and_go_on(module: Any) -> None:
                execute(module)
                then()

            spec.loader.exec_module = execute_and_go_on
            return spec  # type: ignore[no-any-return]

    finder = Finder()
    if name in sys.modules:
        then()
    else:
        sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.meta_path.remove(finder)
