"""FX graphs as PyTorch prints them: `print_readable`, the files of a debug run, and logs. They are never executed."""

import re
from collections.abc import Mapping

from inspector.errors import InspectorError

FORWARD = re.compile(r"def forward ?\(\s*(?:[^\n]*\n[^\n]*?)?\bself\b")
# What no TorchScript source has: a type in quotes, a value that is freed by hand, or an operator with its overload.
_SIGNS = re.compile(r""": "(?:[a-z]+[0-9]\w*\[|Sym\()|;  ?\w+(?: = \w+)* = None\b|\btorch\.ops\.\w+\.\w+\.\w+\(""")


def is_printed(text: str) -> bool:
    found = FORWARD.search(text)
    return bool(found and _SIGNS.search(text, found.start()))


def require_graph(name: str | None, summaries: Mapping[str, str]) -> str:
    if name is None or name not in summaries:
        raise InspectorError(f"there is no graph {name}; choose from {', '.join(summaries)}")
    return name
