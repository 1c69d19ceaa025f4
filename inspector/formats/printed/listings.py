"""Finding the listings in a text, under whatever a log or a quotation has put in front of their lines."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass, field

from inspector.errors import TextError

_LOG_LINE = re.compile(
    r"(?:\[rank(?P<rank>[0-9]+)\]: ?)?.{0,80}?[VDIWE][0-9]{4} [0-9:.]+ [0-9]+ \S+:[0-9]+\]"
    r"(?: \[(?P<id>[-!0-9]+/[-0-9/]+)(?:_[0-9]+)?\])?(?: \[__\w+\])? ?"
)
_TRACE_NAME = re.compile(r'\{"artifact": \{"name": "([\w.]+)"|\{"(\w+)"')
_TRACE_ID = re.compile(r'"frame_id": ([0-9]+), "frame_compile_id": ([0-9]+)')
_TITLE = re.compile(r"===== (.+?) =====")
_CLASS = re.compile(r"class ([\w<>]+)\((?:torch\.)?(?:nn\.)?Module\):")
_QUOTATION = re.compile(r"^(?:> ?)+")
_PLACE = re.compile(r"# File: (.+):([0-9]{1,7}) in \S+, code: ?(.*)")
# These are printed with `repr`, which for them is not Python.
_OBJECT = re.compile(r"<(?:[A-Za-z_][\w.]* )[^<>\n]*(?:<\w+>[^<>\n]*)*at 0x[0-9a-f]+>")
_PHASES = (
    ("compiled_fn|dynamo_output|before pre grad", "dynamo"),
    ("pre grad", "pre_grad"),
    ("(?:forward|backward|joint) graph [0-9]|aot |before joint", "aot"),
    ("after joint", "joint_graph"),
    ("frozen", "freezing"),
    ("before post grad|runnable", "joint_graph"),
    ("post grad", "post_grad"),
)


@dataclass
class Module:
    """A printed `GraphModule`. Line numbers are those of the file."""

    name: str
    forward: ast.FunctionDef
    places: dict[int, tuple[str, int, str] | None]
    """The user's file, line and code that each comment names, by its own line."""
    first_line: int
    children: dict[str, Module] = field(default_factory=dict)


@dataclass
class Listing:
    title: str
    compile_id: str
    first_line: int
    lines: list[str]
    """From its `class` or `def` on, without prefixes."""
    inputs: list[str] = field(default_factory=list)
    """The lines after it, in a runnable file, that describe its inputs."""

    @property
    def phase(self) -> str | None:
        title = self.title.lower()
        names = (title, title.replace("_", " "))
        return next((phase for words, phase in _PHASES if any(re.search(words, name) for name in names)), None)

    @property
    def has_returned(self) -> bool:
        return next(line for line in reversed(self.lines) if line.strip()).lstrip().startswith("return")

    def module(self) -> Module:
        lines = [
            _CLASS.sub(lambda found: f"class {found[1].strip('<>')}_:", _OBJECT.sub("...", each)) for each in self.lines
        ]
        try:
            with warnings.catch_warnings(action="ignore"):
                (top,) = ast.parse("\n".join(lines)).body
        except SyntaxError as error:
            line = self.first_line + (error.lineno or 1) - 1
            raise TextError(f"this is not what FX prints: {error.msg}", line, error.offset or 1) from None
        except ValueError:
            raise TextError("this is not what FX prints", self.first_line, 1) from None
        places: dict[int, tuple[str, int, str] | None] = {}
        for number, text in enumerate(lines, 1):
            if text.lstrip().startswith("# No stacktrace"):
                places[number] = None
            elif found := _PLACE.match(text.lstrip()):
                places[number] = found[1], int(found[2]), found[3]
        return self._module(top, places)

    def _module(self, top: ast.stmt, places: dict[int, tuple[str, int, str] | None]) -> Module:
        body = top.body if isinstance(top, ast.ClassDef) else [top]
        forward = next((each for each in body if isinstance(each, ast.FunctionDef) and each.name == "forward"), None)
        if forward is None or not isinstance(forward.body[-1], ast.Return):
            last = self.first_line + (top.end_lineno or 1) - 1
            raise TextError("the graph is cut off before its `return`", last, 1)
        inner = [self._module(each, places) for each in body if isinstance(each, ast.ClassDef) and len(each.body)]
        name = top.name.removesuffix("_") if isinstance(top, ast.ClassDef) else "forward"
        return Module(name, forward, places, self.first_line, {each.name: each for each in inner})


def find_listings(text: str) -> list[Listing]:
    listings: list[Listing] = []
    title, compile_id, rank = "", "", None
    current: Listing | None = None
    indent, writer = 0, None
    for number, line in enumerate(text.split("\n"), 1):
        line = _QUOTATION.sub("", line)
        prefix = _LOG_LINE.match(line)
        if prefix:
            rank = rank or prefix["rank"]
            if prefix["rank"] != rank:
                continue
            line = line[prefix.end() :]
        author = prefix and prefix[0].partition("] ")[0].rpartition(" ")[2]
        line = line.expandtabs(4)
        if current is not None:
            is_own = not writer or author == writer
            if not is_own and not current.has_returned and not _TITLE.search(line):
                current.lines.append("")  # Something else was printed in between.
                continue
            if is_own and _goes_on(line, indent, current):
                current.lines.append(line[indent:])
                continue
            current = None
        if prefix and (found := _TRACE_NAME.match(line)):
            title = found[1] or found[2]
            compile_id = "/".join(ids.groups()) if (ids := _TRACE_ID.search(line)) else ""
        elif found := _TITLE.search(line):
            title, compile_id = found[1], (prefix and prefix["id"]) or ""
        elif found := _CLASS.search(line) or re.search(r"def forward ?\((?=self\b|$)", line):
            # A log puts the name of a file in front of `class`, but not in front of the lines below.
            indent = found.start() if line[: found.start()].isspace() else 0
            current, writer = Listing(title, compile_id, number, [line[found.start() :]]), author
            listings.append(current)
            title = ""
        elif listings and line.lstrip().startswith(("reader.", "buf")):
            listings[-1].inputs.append(line.strip())
    return [listing for listing in listings if any("def forward" in line for line in listing.lines)]


def _goes_on(line: str, indent: int, listing: Listing) -> bool:
    is_signature_end = line.strip() == "):" and not listing.lines[0].startswith("class")
    return not line.strip() or is_signature_end or (line[: indent + 2].isspace() and not _TITLE.search(line))
