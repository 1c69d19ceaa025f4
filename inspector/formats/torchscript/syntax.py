"""Source text as a syntax tree. Python's parser reads it; nothing is ever run."""

import ast
import keyword
import re
import warnings
from collections.abc import Iterable

from inspector import limits
from inspector.errors import TextError

TOO_DEEP = f"the code is nested more than {limits.NESTING} levels deep"

_MARK = "__keyword"
_KEYWORDS = "|".join(keyword.kwlist)
# A string, which stays as it is, or a keyword after a dot or in front of a declaration's colon.
_KEYWORD_AS_NAME = re.compile(rf'"(?:[^"\\\n]|\\.)*"|((?<=\.)(?:{_KEYWORDS})\b|^ +(?:{_KEYWORDS})(?= : ))', re.M)


def parse(text: str, type_comments: bool = False) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, type_comments=type_comments)
    except SyntaxError as error:
        if type_comments:
            # A comment that only looks like a type comment is no mistake.
            return parse(text)
        raise TextError(error.msg, error.lineno or 1, max(error.offset or 1, 1)) from None
    except (RecursionError, MemoryError):
        raise TextError(TOO_DEEP, 1, 1) from None
    except ValueError as error:
        raise TextError(str(error), 1, 1) from None


def parse_printed(text: str) -> ast.Module:
    """Code that PyTorch wrote, in which a submodule may be called `lambda` or `in`."""
    try:
        return parse(text)
    except TextError:
        tree = parse(_KEYWORD_AS_NAME.sub(lambda found: found[0] + _MARK * bool(found[1]), text))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            node.attr = node.attr.removesuffix(_MARK)
        elif isinstance(node, ast.Name):
            node.id = node.id.removesuffix(_MARK)
    return tree


def dotted(node: ast.expr) -> list[str] | None:
    """The parts of `a.b.c`; None for any other expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else None


def elements(node: ast.expr) -> list[ast.expr]:
    """What stands between the brackets of a subscript."""
    return node.elts if isinstance(node, ast.Tuple) else [node]


def assigned_names(statements: Iterable[ast.AST]) -> list[str]:
    names = (node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def always_leaves(statements: list[ast.stmt]) -> bool:
    """Whether every path through the statements ends in `return`, `break` or `continue`."""
    match statements[-1:]:
        case [ast.If(body=body, orelse=orelse)]:
            return always_leaves(body) and always_leaves(orelse)
        case [ast.Return() | ast.Break() | ast.Continue()]:
            return True
    return False


def describe(node: ast.AST) -> str:
    """The name of a construct for a message: `a set comp`, `a try`."""
    return re.sub(r"(?<=.)(?=[A-Z])", " ", type(node).__name__).lower()
