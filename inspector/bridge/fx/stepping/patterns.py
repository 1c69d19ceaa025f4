"""One call of `replace_pattern`, as the steps and refusals that describe it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.stepping.near_matches import near_matches, short_name
from inspector.bridge.fx.watch import Caller, function_name
from inspector.ir.journal import Refusal, Step
from inspector.passes.driver import title_of


class PatternCall:
    """`caller` is the line of the pass that made the call."""

    def __init__(self, follower: Follower, pattern: Any, caller: Caller | None) -> None:
        self._follower, self.source = follower, caller and caller.source
        own = function_name(getattr(pattern, "__qualname__", "pattern"))
        self.rule = f"{caller.name}: {own}" if caller else own
        self._anchor: Any = None
        self._waiting: dict[Any, Refusal | None] = {}

    def matched(self, matcher: Any, graph: Any, matches: list[Any]) -> Iterator[Refusal]:
        """The near matches."""
        self._anchor = matcher.pattern_anchors[0]
        for match in matches:
            node = match.nodes_map[self._anchor]
            self._waiting[node] = self._refusal(node, "It matches, but a filter turned it down.")
        return filter(None, (self._refusal(*each) for each in near_matches(matcher, graph, matches)))

    def described(self, step: Step, match: Any) -> Step:
        """The step of one `ReplacedPatterns`."""
        place = self._waiting.pop(match.nodes_map.get(self._anchor), None)
        old = [node for wanted, node in match.nodes_map.items() if wanted.op.startswith("call")]
        old.sort(key=lambda node: node._sort_key)
        new = [node for node in match.replacements if getattr(node, "op", "").startswith("call")]
        reason = f"{_listed(old)} matched the pattern, and {f'became {_listed(new)}' if new else 'went'}."
        named = replace(step, rule=self.rule, reason=reason, rule_source=self.source)
        return replace(named, title=place.title, subject=place.subject) if place else replace(named, title=self.rule)

    def turned_down(self) -> Iterator[Refusal]:
        """The matches that were never rewritten."""
        return filter(None, self._waiting.values())

    def _refusal(self, live: Any, reason: str) -> Refusal | None:
        nodes = self._follower.nodes_of(live) or next(map(self._follower.nodes_of, live.all_input_nodes), [])
        return Refusal(self.rule, title_of(nodes[-1]), reason, nodes[-1].id, 0) if nodes else None


def _listed(nodes: list[Any], most: int = 8) -> str:
    names = [short_name(node) for node in nodes[:most]] + ([f"{len(nodes) - most} more"] if nodes[most:] else [])
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
