"""The module path and the source line of each exported node."""

import re
from collections import defaultdict

from inspector.formats.export.encoding import Json
from inspector.ir.graph import Origin, SourceLocation

_FRAME = re.compile(r'File "([^"\n]*)", line ([0-9]{1,5}), in .*(?:\n(?!\s*File ")(.*))?')
_DYNAMO_ROOT = re.compile(r"^(?:getattr\()*[LG]\['\w+'\]")
_DYNAMO_STEP = re.compile(r"(?:\._modules)?\['?([^'\]]+)'?\]|, '([^']+)'\)")
_IN_TORCH = re.compile(r"(?:^|[/\\])torch[/\\]|^<")
NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"
"""What export writes for the size checks that it adds itself."""


def class_names(graph: Json) -> dict[str, str]:
    """The Python class of each module that a node came from, by its path."""
    return {path: name for node in graph["nodes"] for path, name in _modules(node["metadata"])}


def _modules(metadata: Json) -> list[tuple[str, str]]:
    """The path and class of each module on the way to a node, outermost first."""
    entries = [entry.partition(",")[2].rpartition(",") for entry in metadata.get("nn_module_stack", "").split(";")]
    return [(module_path(path), name) for path, comma, name in entries if comma and path != NO_MODULE]


def module_path(text: str) -> str:
    """`layers.0` for Dynamo's `L['self'].layers[0]` or `getattr(L['self'].layers, '0')`."""
    if "[" not in text:
        return text
    return _DYNAMO_STEP.sub(r".\1\2", _DYNAMO_ROOT.sub("", text)).lstrip(".")


class Origins:
    def __init__(self) -> None:
        self._lines: dict[str, dict[int, str]] = defaultdict(dict)

    def of(self, metadata: Json, outer: Origin) -> Origin:
        """What a node inside a branch or loop does not say of itself, it takes from `outer`."""
        scope = next((path for path, _ in reversed(_modules(metadata)) if path), outer.scope)
        frames = _FRAME.findall(metadata.get("stack_trace", ""))
        # The user's own line says more than the one inside `nn.Conv2d`.
        frames = [frame for frame in frames if not _IN_TORCH.search(frame[0])] or frames[-1:]
        for file, line, code in frames:
            self._lines[file][int(line)] = code.strip()
        return Origin(scope, SourceLocation(frames[-1][0], int(frames[-1][1])) if frames else outer.source)

    def sources(self) -> dict[str, str]:
        """Only the lines in stack traces are saved; the others are left blank."""
        return {file: _spread(lines) for file, lines in self._lines.items() if any(lines.values())}


def _spread(lines: dict[int, str]) -> str:
    numbers = sorted(lines.keys() - {0})
    return "".join("\n" * (n - last - 1) + f"{lines[n]}\n" for last, n in zip([0, *numbers], numbers, strict=False))
