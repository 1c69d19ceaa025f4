"""Finding nodes by name, operator, module, type, shape or device."""

import re
from collections.abc import Callable, Iterator

from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.workspace.engine.sites import every_site

Facts = Callable[[Site], str]
"""What the analyses know of a value, in words."""


def search(program: Program, query: str) -> list[Site]:
    """The nodes that match every word of the query, in any case. A word may be a regular expression."""
    return [site for site in sift(program, query, lambda value: "") if site]


def sift(program: Program, query: str, facts: Facts) -> Iterator[Site | None]:
    """Each match, and None for each other node, so that a long search can be put aside at any time."""
    patterns = [_pattern(word) for word in query.split()]
    for site, node, module in every_site(program) if patterns else ():
        text = _description(site, node, module, facts) if _is_drawn(site, node) else None
        yield site if text and all(pattern.search(text) for pattern in patterns) else None


def _pattern(word: str) -> re.Pattern[str]:
    word = word.replace("×", "x")
    try:
        return re.compile(f"{re.escape(word)}|(?:{word})", re.IGNORECASE | re.MULTILINE)
    except (re.error, OverflowError):
        return re.compile(re.escape(word), re.IGNORECASE)


def _is_drawn(site: Site, node: Node) -> bool:
    """Constants and attribute reads appear inside their users, and would drown the rest."""
    if node.kind in ("prim::Param", "prim::Return"):
        return len(site) == 1 and node.parent is None
    return node.kind not in ("prim::Constant", "prim::GetAttr")


def _description(site: Site, node: Node, module: str, facts: Facts) -> str:
    outputs = [f"%{value.name}\n{value.type}\n{facts((*site[:-1], value.id))}" for value in node.outputs]
    return "\n".join([node.kind, node.kind.partition("::")[2], module, *outputs])
