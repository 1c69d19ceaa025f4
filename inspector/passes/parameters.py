"""A pass's options. They are the keyword-only parameters of its function, whose annotations say how to read them."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, get_origin

from inspector.errors import InspectorError

_FLAG = {(): True, ("true",): True, ("false",): False}


def options_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """By the names that a pipeline gives them, with `-` for `_`."""
    parameters = inspect.signature(function).parameters.values()
    if all(each.kind is not each.KEYWORD_ONLY for each in parameters):
        return {}
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return {each.name.replace("_", "-"): each for each in parameters if each.kind is each.KEYWORD_ONLY}


def read_option(option: inspect.Parameter, words: Sequence[str]) -> Any:
    kind = option.annotation
    try:
        if kind is bool:
            return _FLAG[tuple(word.lower() for word in words)]
        if get_origin(kind) is tuple:
            return tuple(get_args(kind)[0](word) for word in words if word)
        (word,) = words
        return {choice: choice for choice in get_args(kind)}[word] if get_origin(kind) is Literal else kind(word)
    except (KeyError, ValueError):
        name = option.name.replace("_", "-")
        raise InspectorError(f"the option {name} takes {describe_option(option)}, not {'|'.join(words)!r}") from None


def describe_option(option: inspect.Parameter) -> str:
    kind = option.annotation
    if get_origin(kind) is Literal:
        return " or ".join(get_args(kind))
    if get_origin(kind) is tuple:
        return "a list such as a|b"
    return {bool: "true or false", int: "a whole number", float: "a number"}.get(kind, "a word")
