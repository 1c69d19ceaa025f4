"""Text as people save and paste it. Cleaning keeps every line in its place, so messages name the file's own lines."""

import ast
import codecs
import html
import json
import re
import textwrap
import warnings

_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\([A-Z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))|\x1a")
_LINE_END = re.compile(r"\r\r?\n|\r")
# A string is matched first and kept, since what it holds is the program's own.
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_LOOKALIKE = re.compile(rf"{_STRING}|[^\x00-\x7f]")
_PLAIN = {
    **dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060", ""),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("−–", "-"),
    "→": "->",
}

GRAPH_HEADER = re.compile(r"graph ?\((?=\s*%|\):(?!\s*%\w+ : \[))")  # FX prints `%x : [num_users=1]`.
_SUBGRAPH = re.compile(r"with \w+::\w+ = $")
_RETURN_LINE = re.compile(r"\n(?=.*return)(.{0,300}?)return ?\([%)]")
_ESCAPED_END = re.compile(r"\\n(?:\s|\\t)*return ?\(")
_ESCAPE = re.compile(r"\\(.)")
_ENTITY = re.compile(r"-&gt; \(|=&(?:quot|lt);|&nbsp;%")
_PREFIX_PIECE = re.compile(r"\s*(?:([0-9]+)|(\S))")
_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*\n", re.MULTILINE)
_PROMPT = re.compile(r"(?:>>>|\.\.\.|In \[[0-9]+\]:| +\.\.\.:)(?: |$)")
DEFINITION = re.compile(r"\bdef[ \t]+\w+[ \t]*\(")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """The syntax is ASCII, so another legacy code page only misspells comments and strings."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def decode(data: bytes) -> str | None:
    """The text in a file, or None if it is binary."""
    text = data.decode(json.detect_encoding(data), errors="windows-1252")
    return None if _CONTROL.search(text) else text


def plain(text: str) -> str:
    """Without colour codes, and with ordinary line ends, spaces and quotes."""
    text = _TERMINAL_CODE.sub("", _LINE_END.sub("\n", text))
    return text if text.isascii() else _LOOKALIKE.sub(lambda found: _PLAIN.get(found[0], found[0]), text)


def graph_starts(text: str) -> list[int]:
    """Where each graph begins, not counting the subgraphs that are printed after it."""
    starts = (found.start() for found in GRAPH_HEADER.finditer(text))
    return [start for start in starts if not _SUBGRAPH.search(text, max(start - 80, 0), start)]


def graph_text(text: str, start: int) -> str:
    """The text with what precedes a graph blanked, and likewise the prefix that a log or quotation gives its lines."""
    line_start = text.rfind("\n", 0, start) + 1
    before, rest = "\n" * text.count("\n", 0, start) + " " * (start - line_start), text[start:]
    if _ESCAPED_END.search(rest.partition("\n")[0]):  # The whole graph is one string of JSON or of Python's `repr`.
        rest = _ESCAPE.sub(lambda found: {"n": "\n", "r": "", "t": "\t"}.get(found[1], found[1]), rest)
    if _ENTITY.search(rest):
        rest = html.unescape(rest)
    return before + _without_prefix(rest, is_commented="#" in text[line_start:start])


def _without_prefix(graph: str, is_commented: bool) -> str:
    """The `return` line shows the prefix alone. Its numbers, such as times, may differ from line to line."""
    prefixes = (found[1].strip() for found in _RETURN_LINE.finditer(graph))
    # Unless the whole graph is commented out, a `#` starts a comment, such as `# CHECK: return (%y)`.
    prefix = next((prefix for prefix in prefixes if is_commented or not prefix.startswith("#")), "")
    if not prefix or re.search(r"%\S+ :|= \w+::", prefix):
        return graph
    pieces = ("[0-9]++" if number else re.escape(sign) for number, sign in _PREFIX_PIECE.findall(prefix))
    pattern = re.compile("^" + "".join(rf"[^\S\n]*+{piece}" for piece in pieces), re.MULTILINE)
    return pattern.sub(lambda found: " " * len(found[0]), graph)


def source_text(text: str) -> str:
    """Python source out of a Markdown page, an interpreter's transcript or an indented quotation."""
    parts = _FENCE.split(text if text.endswith("\n") else text + "\n")
    if not is_python(text) and any(DEFINITION.search(code) for code in parts[1::2]):
        keep = [index % 2 and (DEFINITION.search(part) or "import " in part) for index, part in enumerate(parts)]
        text = "\n".join(part if kept else "\n" * part.count("\n") for part, kept in zip(parts, keep, strict=True))
    lines = text.split("\n")
    if any(_PROMPT.match(line) and DEFINITION.search(line) for line in lines) and not is_python(text):
        lines = [line[prompt.end() :] if (prompt := _PROMPT.match(line)) else "" for line in lines]
    elif all(line.startswith(">") for line in lines if line.strip()):
        lines = [line[1:] for line in lines]
    return textwrap.dedent("\n".join(lines))


def is_python(text: str) -> bool:
    """Whether this is a well-formed Python file that defines a function. It is parsed and no more."""
    if not DEFINITION.search(text):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        return False
    return True
