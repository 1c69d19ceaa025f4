"""FX's and export's private hooks. Each is probed before use; without one, its rewrites are split like any others."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import torch
from torch.fx import subgraph_rewriter
from torch.fx.passes.utils.matcher_utils import SubgraphMatcher

from inspector.bridge.patching import patched


class Listener(Protocol):
    def before_patterns(self, module: Any, pattern: Any) -> None:
        """`replace_pattern` has been called."""

    def matched(self, matcher: Any, graph: Any, matches: list[Any]) -> None:
        """It has found these matches, and changed nothing yet."""

    def replaced(self, match: Any) -> None:
        """It has rewritten one match, which is given as its `ReplacedPatterns`."""

    def after_patterns(self) -> None: ...

    def decomposing(self, table: Mapping[Any, Callable[..., Any]]) -> None:
        """`run_decompositions` has been given this table."""


@contextmanager
def announcing(listener: Listener) -> Iterator[None]:
    def replace_pattern(original: Callable[..., Any], gm: Any, pattern: Any, *rest: Any, **keywords: Any) -> Any:
        listener.before_patterns(gm, pattern)
        with patched(SubgraphMatcher, "match", match), patched(subgraph_rewriter.ReplacedPatterns, "__init__", made):
            result = original(gm, pattern, *rest, **keywords)
        listener.after_patterns()
        return result

    def match(original: Callable[..., Any], matcher: Any, graph: Any, *rest: Any, **keywords: Any) -> Any:
        matches = original(matcher, graph, *rest, **keywords)
        listener.matched(matcher, graph, list(matches))
        return matches

    def made(original: Callable[..., Any], record: Any, *rest: Any, **keywords: Any) -> None:
        original(record, *rest, **keywords)
        listener.replaced(record)

    def decompose(
        original: Callable[..., Any], program: Any, decomp_table: Any = None, *rest: Any, **keywords: Any
    ) -> Any:
        # The usual table holds its entries in a field, and works out the others when it is first read.
        listener.decomposing(dict(getattr(decomp_table, "decomp_table", decomp_table) or {}))
        return original(program, decomp_table, *rest, **keywords)

    with ExitStack() as stack:
        stack.enter_context(patched(subgraph_rewriter, "_replace_pattern", replace_pattern))
        stack.enter_context(patched(torch.export.ExportedProgram, "run_decompositions", decompose))
        yield
