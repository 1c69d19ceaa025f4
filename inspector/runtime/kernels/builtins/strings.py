"""Strings, and how TorchScript spells other values in them. Its strings are UTF-8 bytes, and it counts in those."""

import re
from typing import Any

import numpy as np

from inspector.ir.tensor import Tensor, format_sizes
from inspector.ir.values import EnumMember
from inspector.runtime.declare import builtin
from inspector.runtime.kernels.builtins.containers import add, check_length, on_bytes


@builtin("aten::str")
def spelled(value: Any, /) -> str:
    match value:
        case float():
            return f"{value:.0f}." if value.is_integer() and abs(value) < 1e10 else f"{value:.17g}"
        case list():
            return f"[{', '.join(map(spelled, value))}]"
        case tuple():
            return f"({', '.join(map(spelled, value))}{',' * (len(value) == 1)})"
        case dict():
            return f"{{{', '.join(f'{spelled(key)}: {spelled(item)}' for key, item in value.items())}}}"
        case Tensor():
            elements = np.array2string(value.to_numpy(), precision=4, threshold=64)
            return f"{elements} ({value.dtype}, {format_sizes(value.sizes)})"
        case EnumMember():
            return f"{value.class_name.rpartition('.')[2]}.{value.name}"
    return str(value)


@builtin("aten::format")
def format_(template: str, /, *values: Any) -> str:
    """Only a bare `{}` is a placeholder."""
    first, *rest = template.split("{}")
    if len(values) < len(rest):
        raise ValueError(f"too few arguments for the format {template!r}")
    return str(join("", [first, *(spelled(value) + text for value, text in zip(values, rest, strict=False))]))


@builtin("aten::percentFormat")
def percent_format(template: str, /, *values: Any) -> str:
    codes = [code for code in re.findall("%(.?)", template) if code != "%"]
    if len(codes) != len(values) or not all(code and code in "dieEfFcs" for code in codes):
        raise ValueError(f"the arguments do not fit the format {template!r}")
    return template % tuple(spelled(x) if code == "s" else x for code, x in zip(codes, values, strict=True))


@builtin("aten::join")
@on_bytes
def join(separator: bytes, parts: list[bytes], /) -> bytes:
    check_length(sum(map(len, parts)) + len(separator) * len(parts))
    return separator.join(parts)


@builtin("aten::replace")
@on_bytes
def replace(text: bytes, old: bytes, new: bytes, most: int, /) -> bytes:
    check_length(len(text) + text.count(old) * len(new))
    return text.replace(old, new, most)


@builtin("aten::expandtabs")
@on_bytes
def expand_tabs(text: bytes, width: int, /) -> bytes:
    check_length(len(text) + text.count(b"\t") * width)
    return text.expandtabs(width)


def _declare_method(name: str) -> None:
    builtin(f"aten::{name}")(on_bytes(lambda text, /, *rest: getattr(text, name)(*rest)))


def _declare_ascii_test(name: str) -> None:
    builtin(f"aten::{name}")(lambda text, /: text.isascii() and getattr(text, name)())


def _declare_search(name: str) -> None:
    @builtin(f"aten::{name}")
    @on_bytes
    def search(text: bytes, wanted: bytes, start: int, end: int, /) -> Any:
        """An `end` of -1 is the end of the text, one further than in Python."""
        return getattr(text, name)(wanted, start, end if end >= 0 else max(0, len(text) + end + 1))


def _declare_padding(name: str) -> None:
    @builtin(f"aten::{name}")
    @on_bytes
    def pad(text: bytes, width: int, /, *fill: bytes) -> Any:
        check_length(width)
        return getattr(text, name)(width, *fill)


for _name in (
    *("upper", "lower", "capitalize", "title", "swapcase", "strip", "lstrip", "rstrip"),
    *("split", "rsplit", "splitlines", "partition", "rpartition"),
    *("isalnum", "isalpha", "isdigit", "islower", "isspace", "istitle", "isupper"),
):
    _declare_method(_name)
for _name in ("isdecimal", "isidentifier", "isnumeric", "isprintable"):
    _declare_ascii_test(_name)
for _name in ("find", "rfind", "index", "rindex", "count", "startswith", "endswith"):
    _declare_search(_name)
for _name in ("center", "ljust", "rjust", "zfill"):
    _declare_padding(_name)
builtin("aten::len.str")(on_bytes(lambda text, /: len(text)))
builtin("aten::add.str")(on_bytes(add))
builtin("aten::slice.str")(on_bytes(lambda text, start, end, step, /: text[start:end:step]))
builtin("aten::list.default")(on_bytes(lambda text, /: [bytes([byte]) for byte in text]))
builtin("aten::__getitem__.str", "prim::StringIndex.default")(on_bytes(lambda text, at, /: bytes([text[at]])))
builtin("aten::ord")(on_bytes(lambda character, /: ord(character)))
builtin("aten::chr")(on_bytes(lambda code, /: bytes([code % 256])))
builtin("aten::bin")(lambda number, /: bin(number))
builtin("aten::oct")(lambda number, /: oct(number))
builtin("aten::hex")(lambda number, /: hex(number))
