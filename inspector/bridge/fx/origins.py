"""The module and the user's line behind each live node, and the node that it came from in an earlier graph."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from inspector.bridge.torchao import observers
from inspector.formats.export.origins import NO_MODULE, Origins, module_path
from inspector.ir.graph import Origin, SourceLocation

ORIGIN = "inspector_origin"
"""The key in a node's `meta` of an `Origin` to use in place of what the node itself says."""

_OUR_FILES = f'File "{Path(__file__).parents[2]}{os.sep}'


class LiveOrigins:
    def __init__(self) -> None:
        self._origins = Origins()
        self._sources: dict[str, SourceLocation | None] = {"": None}
        self._is_new = False

    def of(self, node: Any) -> Origin:
        if given := node.meta.get(ORIGIN):
            assert isinstance(given, Origin)
            return given
        if neighbour := observers.observed_layer(node):
            return self.of(neighbour)
        trace = node.meta.get("stack_trace") or ""
        if trace not in self._sources:
            inside = trace.rpartition(_OUR_FILES)[2]  # What called the model is not the model's line.
            self._sources[trace], self._is_new = self._origins.of({"stack_trace": inside}, Origin()).source, True
        scope = next((path for path, _ in reversed(list(_modules(node))) if path), "")
        return Origin(scope or (node.target if node.op == "call_module" else ""), self._sources[trace])

    def new_sources(self) -> dict[str, str]:
        """The lines that the stack traces quote, by file, if any were added since it was last asked."""
        is_new, self._is_new = self._is_new, False
        return self._origins.sources() if is_new else {}


def class_names(nodes: Iterable[Any]) -> dict[str, str]:
    """The Python class of each module that a node came from, by its path."""
    return {path: name for node in nodes for path, name in _modules(node)}


def _modules(node: Any) -> Iterator[tuple[str, str]]:
    for path, class_ in (node.meta.get("nn_module_stack") or {}).values():
        if path != NO_MODULE:
            yield module_path(path), class_ if isinstance(class_, str) else f"{class_.__module__}.{class_.__name__}"


def predecessors(nodes: Iterable[Any], earlier: Mapping[str, Any], graph: Any) -> dict[Any, tuple[Any, bool]]:
    """For the nodes of a copy or a retrace of `graph`, whose nodes are in `earlier` by name.

    Each comes with whether it was retraced from its predecessor, as against copied.
    """
    found: dict[Any, tuple[Any, bool]] = {}
    for node in nodes:
        namesake = earlier.get(node.name)
        is_alike = namesake is not None and (_head(node) or (namesake.op, namesake.target) == (node.op, node.target))
        if is_alike and _head(node) == _head(namesake):
            found[node] = namesake, False
            continue
        sources = [source for source in _sources(node.meta.get("from_node")) if source.name in earlier]
        sure = (source for source in sources if source.graph_id == id(graph))
        likely = (source for source in sources if source.target == str(earlier[source.name].target))
        if source := next(sure, None) or next(likely, None):
            found[node] = earlier[source.name], True
        elif namesake is not None and namesake.target == node.target:
            found[node] = namesake, False
    return found


def _head(node: Any) -> tuple[str, int] | None:
    return next(((source.name, source.graph_id) for source in _sources(node.meta.get("from_node"))), None)


def _sources(sources: Any) -> Iterator[Any]:
    """The chain of `NodeSource`s, the latest first."""
    for source in sources or ():
        if hasattr(source, "graph_id"):
            yield source
            yield from _sources(source.from_node)
