"""Why `replace_pattern` passed over the places that are nearly its pattern."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from torch import fx

from inspector.bridge.operators import overload_of


def near_matches(matcher: Any, graph: Any, found: Sequence[Any]) -> Iterator[tuple[Any, str]]:
    """Each node that would be the pattern's result but for one thing, with that thing.

    `matcher` is the `SubgraphMatcher`, and `found` its matches in the graph.
    """
    taken = {
        node
        for match in found
        for wanted, node in match.nodes_map.items()
        if wanted.op != "placeholder" and _is_node(node)
    }
    anchors = {match.nodes_map[anchor] for match in found for anchor in matcher.pattern_anchors}
    for anchor in matcher.pattern_anchors[:1]:
        for node in graph.nodes:
            if node.op.startswith("call") and node not in anchors:
                attempt = _Attempt(matcher.ignore_literals)
                attempt.compare(anchor, node)
                if reason := attempt.reason(matcher.pattern_returning_nodes, taken):
                    yield node, reason


class _Attempt:
    """Unlike the matcher, it goes on past the first difference, to see whether that is the only one."""

    def __init__(self, ignores_literals: bool) -> None:
        self._ignores_literals = ignores_literals
        self._bound: dict[Any, Any] = {}
        self._agreeing: list[tuple[Any, Any]] = []
        self._differences: list[str] = []
        self._is_same_operator = True

    def compare(self, wanted: Any, found: Any, user: Any = None) -> None:
        if len(self._differences) > 1:
            return
        where = f" as an argument of {short_name(user)}" if user else ""
        if _is_node(wanted) and wanted in self._bound:
            if self._bound[wanted] != found:
                self._differences.append(f"wants {_shown(self._bound[wanted])} again{where}, finds {_shown(found)}")
        elif _is_node(wanted) and wanted.op == "placeholder":
            if _is_node(found) and any(found is other for other in self._bound.values()):
                self._differences.append(f"wants a value of its own{where}, finds {_shown(found)} a second time")
            self._bound[wanted] = found
        elif _is_node(wanted) and _is_node(found):
            self._compare_nodes(wanted, found)
        elif isinstance(wanted, list | tuple) and isinstance(found, list | tuple) and len(wanted) == len(found):
            for pair in zip(wanted, found, strict=True):
                self.compare(*pair, user)
        elif not self._ignores_literals and (type(wanted) is not type(found) or wanted != found):
            self._differences.append(f"wants {_shown(wanted)}{where}, finds {_shown(found)}")

    def _compare_nodes(self, wanted: Any, found: Any) -> None:
        self._bound[wanted] = found
        if wanted.op == found.op == "get_attr":
            return
        if (wanted.op, wanted.target) != (found.op, found.target):
            self._is_same_operator = False
            name = _full_name if short_name(wanted) == short_name(found) else short_name
            self._differences.append(f"wants {name(wanted)}, finds {name(found)}")
            # Only the nodes that feed it can show how near the rest is.
            pairs = zip(wanted.all_input_nodes, found.all_input_nodes, strict=False)
        else:
            self._agreeing.append((wanted, found))
            ours, theirs = _arguments(wanted), _arguments(found)
            if odd := sorted(ours.keys() ^ theirs.keys(), key=str):
                side = "with" if odd[0] in ours else "without"
                self._differences.append(f"wants {short_name(wanted)} {side} the argument {odd[0]}")
            pairs = zip(*([each[key] for key in ours if key in theirs] for each in (ours, theirs)), strict=True)
        for pair in pairs:
            self.compare(*pair, found)

    def reason(self, results: Collection[Any], taken: Collection[Any]) -> str | None:
        # One operator in common is no likeness, unless the other arguments are all that differs.
        if len(self._differences) > 1 or len(self._agreeing) < (1 if self._is_same_operator else 2):
            return None
        if self._differences:
            return f"The pattern {self._differences[0]}."
        inside = {found for _, found in self._agreeing}
        for wanted, found in self._agreeing:
            if found in taken:
                return f"Its {short_name(found)} is part of another match."
            if wanted not in results and len(results) == 1 and (outside := [u for u in found.users if u not in inside]):
                return f"Its {short_name(found)} is also used by {short_name(outside[0])}, outside the pattern."
        return None


def _arguments(node: Any) -> dict[Any, Any]:
    """By name and with defaults where there is a schema, as the matcher takes them."""
    overload = overload_of(node.target)
    if overload is None:
        return {**dict(enumerate(node.args, 1)), **node.kwargs}
    formals = overload._schema.arguments
    defaults = {formal.name: formal.default_value for formal in formals}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def _is_node(each: Any) -> bool:
    return isinstance(each, fx.Node)


def _shown(each: Any) -> str:
    return (short_name(each) if each.op.startswith("call") else each.name) if _is_node(each) else repr(each)


def short_name(node: Any) -> str:
    """`div` for `aten.div.Tensor`, `torch.div` and the method alike."""
    if not node.op.startswith("call"):
        return {"placeholder": "an input", "get_attr": "an attribute"}.get(node.op, "the output")
    name: str = node.target if isinstance(node.target, str) else getattr(node.target, "__name__", str(node.target))
    return name.partition(".")[0] if overload_of(node.target) else name


def _full_name(node: Any) -> str:
    if node.op == "call_method":
        return f"the method {node.target}"
    return str(node.target) if overload_of(node.target) else node._pretty_print_target(node.target)
