"""A log that `PYTORCH_JIT_LOG_LEVEL` made, as the stages of one graph.

Dumps of callees and of helper graphs lie between those of the model, and none has a name. So they are told apart by
their parameters and source lines, and the graph with the most text is followed.
"""

import re
from dataclasses import dataclass, field

from inspector.errors import InspectorError, TextError, counted
from inspector.formats.text import GRAPH_HEADER
from inspector.ir.program import Program

_LINE = re.compile(r"\[(?:DUMP|UPDATE|DEBUG) (\w+\.\w+:[0-9]+)\] ?(.*)")
_SUBGRAPH = re.compile(r"with \w+::\w+ = ")
_PARAMETER = re.compile(r"%([^\s:]+?)(?:\.[0-9]+)? : (__torch__[\w.]*)?")
_SOURCE_LINE = re.compile(r" # ([^#\n]*:[0-9]+):[0-9]+$", re.MULTILINE)
_RETURN = re.compile(r" *return \(.*\)\s*")
# Freezing takes the input from each attribute read that it has replaced, and leaves the node for a later pass.
_CUT_LOOSE = re.compile(r"^ *%.* = prim::GetAttr\[name=\"[^\"]*\"\]\(\).*$", re.MULTILINE)
_WHAT_COMES_NEXT = re.compile(r" ?, before .*| \((?:beginning|end) of .*")


@dataclass
class Dump:
    """`number` counts the log's dumps from 1. `lines` has the graph's, by their number in the file."""

    number: int
    title: str
    lines: dict[int, str] = field(default_factory=dict)
    unfinished: int = 1
    """How many of its graph and subgraphs lack their last line."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines.values()) + "\n"

    def program(self) -> Program:
        from inspector.ir.parser import parse_ir

        try:
            return parse_ir(_CUT_LOOSE.sub("", self.text))
        except TextError as error:
            numbers = list(self.lines)
            raise TextError(error.problem, numbers[min(error.line, len(numbers)) - 1], error.column) from None


@dataclass
class Log:
    program: Program
    dumps: list[Dump]
    """Those of one graph. The first is that of `program`."""


def is_log(text: str) -> bool:
    """Whether the text has several dumps. One alone is read as IR text."""
    dumps = _dumps(text) if _LINE.search(text) else []
    return len(dumps) > 1 and not all(dump.unfinished for dump in dumps)


def read_log(text: str, entry: str | None = None) -> Log:
    """`entry` is the number of the dump to start from."""
    dumps = _dumps(text)
    whole = [dump for dump in dumps if not dump.unfinished]
    graphs = sorted(_by_graph(whole), key=lambda graph: -sum(len(dump.lines) for dump in graph))
    chosen = graphs[0]
    if entry not in (None, "forward"):
        starts = {str(dump.number): graph[index:] for graph in graphs for index, dump in enumerate(graph)}
        if entry not in starts:
            raise InspectorError(f"there is no entry {entry}; give the number of a whole dump, from 1 to {len(dumps)}")
        chosen = starts[entry]
    program = chosen[0].program()
    if others := [graph for graph in graphs if graph[-1] is not chosen[-1]]:
        largest = ", ".join(str(graph[0].number) for graph in others[:3])
        program.notices.append(
            f"This follows {len(chosen):,} of the log's {len(dumps):,} dumps. The rest are of "
            f"{counted(len(others), 'other graph')}; --entry N follows the one in dump N, such as {largest}."
        )
    if cut := [dump for dump in dumps if dump.unfinished]:
        program.notices.append(f"Left out as cut off: {counted(len(cut), 'dump')}, first at line {min(cut[0].lines)}.")
    return Log(program, chosen)


def _dumps(text: str) -> list[Dump]:
    """Lines without a log's prefix are noise. So are those, inside a dump, that another statement printed."""
    dumps: list[Dump] = []
    writer, said = "", ("", "")
    for number, line in enumerate(text.split("\n"), 1):
        if not (found := _LINE.search(line)):
            continue
        place, content = found.groups()
        is_own = bool(dumps) and place == writer
        header = GRAPH_HEADER.search(content)
        if header and is_own and _SUBGRAPH.match(content):
            dumps[-1].unfinished += 1
        elif header and not _SUBGRAPH.match(content):
            title = content[: header.start()].strip() or (said[1] if said[0] == place else "")
            dumps.append(Dump(len(dumps) + 1, _WHAT_COMES_NEXT.sub("", title).strip(": ") or place))
            writer, said, content = place, ("", ""), content[header.start() :]
        else:
            said = place, content
            if not (is_own and dumps[-1].unfinished):
                continue
        dumps[-1].lines[number] = content
        if _RETURN.fullmatch(content):
            dumps[-1].unfinished -= 1
            said = "", ""
    return dumps


def _by_graph(dumps: list[Dump]) -> list[list[Dump]]:
    graphs: dict[tuple[str, ...], list[tuple[set[str], list[Dump]]]] = {}
    for dump in dumps:
        text = dump.text
        parameters = _PARAMETER.findall(text.partition("):\n")[0])
        signature = tuple(class_name or name.strip("0123456789") for name, class_name in parameters)
        # A method is known by its class. Functions whose parameters have the same names come from different lines.
        places = set() if parameters and parameters[0][1] else set(_SOURCE_LINE.findall(text))
        alike = graphs.setdefault(signature, [])
        for known, graph in reversed(alike):
            if not places or not known or places & known or _is_inlined(graph[-1], dump):
                known |= places
                graph.append(dump)
                break
        else:
            alike.append((places, [dump]))
    return [graph for alike in graphs.values() for _, graph in alike]


def _is_inlined(earlier: Dump, dump: Dump) -> bool:
    """Inlining can leave no line of the caller."""
    return "prim::Call" in earlier.text and dump.title.lower().startswith("after inlin")
