"""One run of the fuzzer: trying programs, and following up each failure that is of a new kind."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from time import perf_counter

from inspector.debug.fuzzing.cases import Case, Change, program_of
from inspector.debug.fuzzing.drafts import Invalid, varied
from inspector.debug.fuzzing.search import Search
from inspector.debug.fuzzing.seeds import RuleSite
from inspector.debug.fuzzing.trials import Failure, Outcome, Parcel, Reproducer, Trial
from inspector.debug.verdicts import Progress, Verdict, quietly
from inspector.errors import InspectorError, counted
from inspector.workspace.fuzzing.results import Finding, Summary
from inspector.workspace.fuzzing.sandbox import Died, Sandbox

_TRIES_TO_CONFIRM, _OTHERS_TRIED = 3, 4
_MOST_VARIETIES = 3
"""A pass such as CSE makes the same slip at every operator, where a peephole pass has one rule for each."""
_TIMES_TO_REDUCE = 20
"""Reducing may take this many times as long as one program may."""
_ORDINAL = re.compile(r"the (?:first|second|third|fourth) (\w+)")
_LONGEST_REASON = 140


@dataclass(frozen=True)
class Plan:
    """How much to try, and where the reproducers go. With no folder, a temporary one is made when it is needed."""

    programs: int = 1000
    seed: int = 0
    folder: Path | None = None
    is_blind: bool = False
    """Every program comes from the generator, which is the peer in the benchmark."""
    most_findings: int | None = None
    """It ends with the last of these. With 0 it goes on, and follows up no failure."""


class Campaign:
    """`summary` is true at every moment, so one that is interrupted keeps what it found."""

    def __init__(self, trial: Trial, plan: Plan, seconds: float, prepare: Callable[[], object] = lambda: None) -> None:
        """A pass may take `seconds` on one program."""
        if plan.folder and plan.folder.exists() and not plan.folder.is_dir():
            raise InspectorError(f"{plan.folder} is a file; name a folder for the reproducers")
        self.summary = Summary(plan.seed, has_eager=trial.eager is not None)
        self._trial, self._plan, self._folder = trial, plan, plan.folder
        self._sandbox, self._seconds, self._slowest, self._has_hung = Sandbox(trial, prepare), seconds, 0.0, False
        self._known: dict[object, Finding] = {}
        self._varieties: dict[object, list[str]] = {}
        self._doubted = Counter[object]()
        self._start = perf_counter()

    def run(
        self, sites: Sequence[RuleSite], progress: Progress = quietly, on_finding: Callable[[Finding], object] = id
    ) -> Summary:
        plan, summary = self._plan, self.summary
        search = Search(sites, plan.seed, self._trial.recipe.settings, plan.is_blind)
        try:
            for case in islice(search.cases(max(plan.programs // 3, 1)), plan.programs):
                found = counted(len(summary.findings), "failure")
                progress(
                    f"Fuzzing: the passes fired on {summary.fired:,} programs, {found}", summary.valid, plan.programs
                )
                summary.seconds = perf_counter() - self._start
                search.outcome = outcome = self._attempt(case)
                summary.made, summary.valid = search.made, summary.valid + 1
                if outcome.unusable:
                    summary.unusable[_brief(outcome.unusable)] += 1
                else:
                    summary.fired += bool(outcome.rules)
                    summary.rules.update(sorted(outcome.rules))
                if outcome.failure and plan.most_findings != 0 and (finding := self._follow_up(case, outcome.failure)):
                    summary.findings.append(finding)
                    on_finding(finding)
                    if len(summary.findings) == plan.most_findings:
                        break
            summary.is_complete = True
        finally:
            summary.seconds = perf_counter() - self._start
            self._sandbox.close()
        return summary

    def _attempt(self, case: Case) -> Outcome:
        """Once a pass is known to hang, each further program waits only some times as long as the slowest did."""
        seconds = min(self._seconds, max(0.5, 5 * self._slowest)) if self._has_hung else self._seconds
        try:
            outcome: Outcome = self._sandbox.call(seconds, "attempt", Parcel.of(program_of(case)), case.is_finite)
        except Died as death:
            self._has_hung |= death.has_hung
            name = ",".join(self._trial.recipe.pipeline)
            return Outcome(failure=Failure(name, name, Verdict.BROKEN, str(death), has_raised=True, has_died=True))
        except InspectorError as error:
            return Outcome(unusable=str(error))
        self._slowest = max(self._slowest, self._sandbox.last_seconds)
        return outcome

    def _follow_up(self, case: Case, failure: Failure) -> Finding | None:
        """The finding, if the failure is of a new kind and is confirmed."""
        # Its parent was right, so the last change is the cause. Generated programs have none.
        cause = case.changes[-1].cause if case.changes else ""
        varieties = self._varieties.setdefault((failure.culprit, cause), [])
        if failure.variety not in varieties and len(varieties) < _MOST_VARIETIES:
            varieties.append(failure.variety)
        variety = failure.variety if failure.variety in varieties else varieties[0]
        key = failure.culprit, failure.symptom or (cause, variety)
        if key in self._known:
            self._known[key].times += 1
        if key in self._known or self._doubted[key] >= _TRIES_TO_CONFIRM:
            return None
        case, path = self._plainest(case, failure), self._path(failure, cause)
        saved = self._saved(case, failure, path)
        if isinstance(saved, str):
            self._doubted[key] += 1
            self.summary.dismissed[_brief(saved)] += 1
            return None
        if twin := self._known.get(likeness := (failure.culprit, cause, saved.operators, saved.failure.symptom)):
            for file in filter(None, (saved.path, saved.script)):
                file.unlink()
            twin.times, self._known[key] = twin.times + 1, twin
            return None
        seconds = perf_counter() - self._start
        condition = self._condition(case, failure) if case.changes else f"on {saved.operators}"
        # Reducing may have left one of the operators that the words tell apart.
        condition = _ORDINAL.sub(lambda at: at[1] if saved.listing.count(f".{at[1]}(") == 1 else at[0], condition)
        finding = Finding(*saved, condition, self.summary.valid, seconds)
        self._known[key] = self._known[likeness] = finding
        return finding

    def _fails_alike(self, seed: Case, changes: Sequence[Change], failure: Failure) -> Case | None:
        with suppress(Invalid):
            case = varied(seed, changes, self._trial.recipe.settings)
            if (again := self._attempt(case).failure) and again.culprit == failure.culprit:
                return case
        return None

    def _plainest(self, case: Case, failure: Failure) -> Case:
        """The case without the changes that are not needed, and with the last in its plainest form that fails."""
        if not (seed := case.seed):
            return case
        for change in case.changes[:-1]:
            case = self._fails_alike(seed, [each for each in case.changes if each is not change], failure) or case
        *others, last = case.changes
        # It may have been made to what an earlier change added, and do as well on the seed. A write may need no view.
        alone = [each for each in last.others_for(seed) if each.variety == last.variety] if others else []
        tries = [[each] for each in alone[:_OTHERS_TRIED]] + ([[*others, last.plainer]] if last.plainer else [])
        return next(filter(None, (self._fails_alike(seed, changes, failure) for changes in tries)), case)

    def _saved(self, case: Case, failure: Failure, path: Path) -> Reproducer | str:
        program = program_of(case)
        if failure.has_died:
            return self._trial.save_unfinished(program, failure, path)
        problem = ""
        for shrink in (True, False):  # A smaller program may be one on which the pass crashes.
            try:
                saved: Reproducer | str = self._sandbox.call(
                    self._seconds * _TIMES_TO_REDUCE, "save", Parcel.of(program), path, shrink
                )
            except (Died, InspectorError) as error:
                problem = f"it could not be confirmed: {error}"
            else:
                return saved
        return problem

    def _condition(self, case: Case, failure: Failure) -> str:
        *others, last = case.changes
        words = last.general if last.general and self._holds_for_other_values(case, failure) else last.words
        return f"when {words}" + (f", given that {' and '.join(each.words for each in others)}" if others else "")

    def _holds_for_other_values(self, case: Case, failure: Failure) -> bool:
        """Whether other values of the argument all fail as well, which is what allows "is not 1" for "is 2"."""
        *others, last = case.changes
        verdicts = list[bool]()
        with suppress(Invalid):
            assert case.seed
            parent = varied(case.seed, others, self._trial.recipe.settings)
            values = {each.variety: each for each in last.others_for(parent) if each.general}
            for change in [each for each in values.values() if each.variety != last.variety][:_OTHERS_TRIED]:
                with suppress(Invalid):
                    outcome = self._attempt(varied(parent, [change], self._trial.recipe.settings))
                    verdicts += [outcome.failure is not None] * (failure.variety in outcome.rules)
        return len(verdicts) >= 2 and all(verdicts)

    def _path(self, failure: Failure, cause: str) -> Path:
        try:
            self._folder = self._folder or Path(tempfile.mkdtemp(prefix="pass-inspector-"))
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InspectorError(f"the folder {self._folder} cannot be made: {error.strerror}") from None
        name = re.sub(r"\W+", "-", f"{failure.rule[:40]} {cause}", flags=re.ASCII).strip("-_")
        numbers = range(len(self.summary.findings) + 1, 1 << 20)
        return next(path for number in numbers if not (path := self._folder / f"{number}-{name}.recording").exists())


def _brief(reason: str) -> str:
    """Reasons that differ only in their particulars count as one."""
    return re.sub(r"%[\w.]+|(?<![\w.])-?[0-9][\w.+-]*", "…", reason.strip().partition("\n")[0])[:_LONGEST_REASON]
