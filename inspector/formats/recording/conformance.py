"""Tests, made from annotations, that what a file puts in a field is what belongs there."""

import types
import typing
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from inspector.ir.edits import Change

Test = Callable[[Any], bool]


@cache
def field_tests(class_: type) -> dict[str, Test]:
    annotations = typing.get_type_hints(class_)
    if issubclass(class_, Change):
        annotations["old"] = annotations["new"] = typing.get_type_hints(class_.set)["to"]
    return {name: conforming(annotation) for name, annotation in annotations.items()}


def conforming(annotation: Any) -> Test:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return lambda value: value in parts
    if origin is None and annotation is not Any:
        wanted = int | float if annotation is float else annotation
        return lambda value: isinstance(value, wanted)
    if origin in (types.UnionType, typing.Union):
        options = [conforming(part) for part in parts]
        return lambda value: any(test(value) for test in options)
    return _container(origin, parts) if isinstance(origin, type) else lambda value: True


def _container(origin: type[Any], parts: tuple[Any, ...]) -> Test:
    if not issubclass(origin, Mapping | typing.Sequence | frozenset | set):
        return lambda value: isinstance(value, origin)
    tests = [conforming(part) for part in parts if part is not ...]

    def items_conform(value: Any) -> bool:
        if isinstance(value, Mapping):
            return all(map(tests[0], value)) and all(map(tests[1], value.values()))
        if origin is tuple and parts[-1] is not ...:
            return len(value) == len(tests) and all(test(item) for test, item in zip(tests, value, strict=True))
        return all(map(tests[0], value))

    return lambda value: isinstance(value, origin) and items_conform(value)
