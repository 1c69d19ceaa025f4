"""The pass `torch:compile` as a pipeline names it, with Inductor's settings as words such as `freezing=True`."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

from inspector.errors import InspectorError
from inspector.passes.notation import PassCall, calls_in, parse_pipeline

PASS_NAME = "torch:compile"


def compile_call(pipeline: Iterable[str]) -> PassCall | None:
    """The pipeline's one pass, if that is `torch:compile`."""
    calls = list(calls_in(parse_pipeline(pipeline)))
    return calls[0] if [call.name for call in calls] == [PASS_NAME] else None


def _is_data(name: str, value: Any) -> bool:
    """A setting that holds text can name a program to run, and these words may come from someone else's file."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_data(key, item) for key, item in value.items())
    return isinstance(value, bool | int | float) or (name == "disabled_passes" and isinstance(value, str))


def words_for(options: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(f"{name}={value!r}" for name, value in options.items() if _is_data(name, value))


def options_from(words: Iterable[str]) -> dict[str, Any]:
    options = {}
    for word in words:
        name, _, text = word.partition("=")
        try:
            options[name] = ast.literal_eval(text or "True")
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            options[name] = text
        if not all(part.isidentifier() for part in name.split(".")) or not _is_data(name, options[name]):
            raise InspectorError(f"{word!r} is no setting of Inductor's with a number, True, False or a dict of these")
    return options
