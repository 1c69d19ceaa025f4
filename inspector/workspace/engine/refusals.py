"""The candidates that the passes declined and never came back to, which answer "why was this not rewritten?"."""

from collections import defaultdict
from typing import NamedTuple

from inspector.ir.journal import Journal, Refusal, Status


class StandingRefusal(NamedTuple):
    """A refusal, and the index of the pass that made it."""

    stage: int
    refusal: Refusal


class Refusals:
    """The refusals that still stand at the end of a journal, in order.

    A pass that repeats declines the same node again, or finds that it can rewrite it after all. Only a rule's last
    word on a node counts.
    """

    def __init__(self, journal: Journal) -> None:
        last: dict[object, StandingRefusal] = {}
        for stage, run in enumerate(journal.passes):
            for refusal in run.refusals:
                last[refusal.rule, refusal if refusal.subject is None else refusal.subject] = StandingRefusal(
                    stage, refusal
                )
        for number, step in enumerate(journal.steps if last else (), 1):
            found = last.get((step.rule, step.subject))
            if found and number > found.refusal.position and step.status is Status.APPLIED:
                del last[step.rule, step.subject]
        self.standing = sorted(last.values(), key=lambda each: (each.stage, each.refusal.position))
        self.by_stage: dict[int, list[Refusal]] = defaultdict(list)
        self.by_node: dict[int, list[StandingRefusal]] = defaultdict(list)
        for each in self.standing:
            self.by_stage[each.stage].append(each.refusal)
            if each.refusal.subject is not None:
                self.by_node[each.refusal.subject].append(each)
