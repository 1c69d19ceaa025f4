"""A plugin's functions, wrapped so that whatever goes wrong in them is reported with its place."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from inspect import unwrap
from traceback import extract_tb
from typing import Any

from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.passes.catalogue import Pass
from inspector.passes.driver import Driver, Stop
from inspector.workspace.plugins.declaring import Declared
from inspector.workspace.plugins.facades import behind, facade
from inspector.workspace.plugins.sweeper import Sweeper
from inspector.workspace.plugins.watching import PluginCall, PluginError, told, watched

_SECONDS_A_NODE = 0.001
_SECONDS_FOR_FX = 60
"""An FX pass's time also goes on importing much of PyTorch, and on making and reading the graph."""
_STEPS_A_NODE, _STEPS_AT_LEAST = 20, 1000


def place_of(declared: Declared, seconds: float) -> PluginCall:
    code = unwrap(declared.function).__code__
    return PluginCall(f"the {declared.kind} {declared.name}", code.co_filename, code.co_firstlineno, seconds)


@contextmanager
def guarded(place: PluginCall) -> Iterator[None]:
    """Run a plugin's file, kernel or overlay, and raise any failure of it as a `PluginError`."""
    with watched(place):
        try:
            yield
        except (Exception, SystemExit) as error:
            raise PluginError(f"{place.what} failed.\n{told(error, place.file)}") from error


def guarded_kernel(declared: Declared, seconds: float) -> Callable[..., Any]:
    place = place_of(declared, seconds)

    @wraps(declared.function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        try:
            with guarded(place):
                return behind(declared.function(*facade(arguments), **facade(keywords)))
        except PluginError as error:
            raise (CannotRunError if isinstance(error.__cause__, CannotRunError) else RunError)(str(error)) from error

    return run


def guarded_pass(declared: Declared, seconds: float) -> Pass:
    place = place_of(declared, seconds)._replace(pass_name=declared.name)
    return Pass(partial(_run_pass, declared, place), declared.summary)


def _run_pass(declared: Declared, place: PluginCall, driver: Driver) -> None:
    nodes = sum(1 for _ in driver.program.graph.walk())
    if place.seconds > 0:
        more = nodes * _SECONDS_A_NODE + (_SECONDS_FOR_FX if declared.kind == "fx pass" else 0)
        place = place._replace(seconds=place.seconds + more)
    sweeper = Sweeper(driver, place, _STEPS_AT_LEAST + nodes * _STEPS_A_NODE)
    try:
        with watched(place._replace(position=driver.journal.position)):
            _run_fx(declared, driver) if declared.kind == "fx pass" else declared(sweeper)
    except Stop:
        raise
    except (Exception, SystemExit) as error:
        is_own = any(frame.filename == place.file for frame in extract_tb(error.__traceback__))
        if isinstance(error, InspectorError) and not is_own:
            raise  # As when torch is not installed.
        driver.record(place.failure(told(error, place.file)))


def _run_fx(declared: Declared, driver: Driver) -> None:
    from inspector.bridge.table import fx_pass

    fx_pass(declared.function).run(driver)
