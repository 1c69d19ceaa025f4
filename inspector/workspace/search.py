"""Finding nodes by name, operator, module or type."""

import re

from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.workspace.sites import all_sites, module_path


def search(program: Program, query: str) -> list[Site]:
    """The nodes that match every word of the query, in any case. A word may be a regular expression."""
    patterns = [_pattern(word) for word in query.split()]
    if not patterns:
        return []
    return [
        site
        for site, node in all_sites(program)
        if _is_drawn(node)
        for text in [_description(program, site, node)]
        if all(pattern.search(text) for pattern in patterns)
    ]


def _pattern(word: str) -> re.Pattern[str]:
    try:
        return re.compile(f"{re.escape(word)}|(?:{word})", re.IGNORECASE | re.MULTILINE)
    except (re.error, OverflowError):
        return re.compile(re.escape(word), re.IGNORECASE)


def _is_drawn(node: Node) -> bool:
    """Constants and attribute reads appear inside their users, and would drown the rest."""
    return node.kind not in ("prim::Constant", "prim::GetAttr") and not (node.kind == "prim::Param" and node.parent)


def _description(program: Program, site: Site, node: Node) -> str:
    outputs = [f"%{value.name}\n{value.type}" for value in node.outputs]
    return "\n".join([node.kind, node.kind.partition("::")[2], module_path(program, site), *outputs])
