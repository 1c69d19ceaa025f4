"""Choosing the next program to try. It favours those on which the pass still fires, and new mixes of rules."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, product, zip_longest
from operator import attrgetter
from random import Random

from inspector.debug.fuzzing.cases import Case, Change
from inspector.debug.fuzzing.drafts import Invalid, varied
from inspector.debug.fuzzing.mutations import arguments, effects, operators, tensors
from inspector.debug.fuzzing.seeds import RuleSite, generated, site_in
from inspector.debug.fuzzing.trials import Outcome
from inspector.runtime.running import RunSettings

Mutation = Callable[[Case, Random], Change | None]

MUTATIONS: dict[Mutation, float] = {
    arguments.other_argument: 7,
    arguments.other_kind_of_operand: 1.5,
    tensors.other_dtype: 2.5,
    tensors.other_sizes: 2,
    tensors.other_shape: 2.5,
    tensors.other_layout: 1,
    tensors.other_contents: 1.7,
    tensors.other_magnitude: 1.3,
    tensors.other_number: 0.5,
    tensors.other_role: 1,
    effects.other_results: 2,
    effects.other_operands: 2,
    effects.shared_inputs: 0.5,
    effects.through_view: 0.7,
    effects.with_write: 3.5,
    effects.repeated: 0.7,
    effects.in_control_flow: 0.8,
    operators.other_operator: 3,
    operators.more_arguments: 0.5,
    operators.one_more_operator: 1.2,
    operators.same_operator_again: 0.8,
    operators.one_less_operator: 0.3,
}
"""Each with how often it is drawn at first."""
_GROWING = (operators.other_operator, operators.one_more_operator, operators.same_operator_again)
# These have few varieties, so each is made early in a run and not left to chance.
_BROAD = (tensors.other_magnitude, operators.one_more_operator, tensors.other_dtype, tensors.other_layout)
_LOCAL = (effects.with_write, effects.other_results)
_ARGUMENTS = (operators.more_arguments, arguments.other_argument)
_SWEEP_SHARE, _SWEEP_DRAWS = 0.6, 100

_DEEPEST, _MOST_MEMBERS, _MOST_FAMILIES, _MOST_NODES = 5, 60, 200, 60
_DRAWS = 12
_INVALID_IN_A_ROW = 2000


@dataclass(eq=False)
class _Family:
    """A seed, and those of its variants that are worth varying again, each with a weight."""

    seed: Case
    rules: frozenset[str]
    """Those that a variant should still fire."""
    is_near_miss: bool = False
    """A rule declined it."""
    fired: frozenset[str] = frozenset()
    """All that fired on a seed that was cut out."""
    members: dict[Case, float] = field(default_factory=dict)
    tried: Counter[str] = field(default_factory=Counter)
    """How often each cause has been."""


def _cost(case: Case) -> int:
    """What trying a case takes, in nodes, so that a seeded run repeats."""
    return len(case.program.nodes)


class Search:
    """Makes valid cases without end, and is told the outcome of each before it makes the next."""

    def __init__(self, sites: Sequence[RuleSite], seed: int, settings: RunSettings, is_blind: bool = False) -> None:
        """`is_blind` takes every program from the generator, as the peer that the search is measured against."""
        self._sites, self._chance, self._settings, self._is_blind = sites, Random(seed), settings, is_blind
        self.made = 0
        """The programs that were made, valid or not."""
        self.outcome = Outcome()
        """That of the last case, which the caller sets."""
        self._families: list[_Family] = []
        self._made_from: dict[Case, set[str]] = {}
        self._spent = Counter[str | None]()
        """The size of all the variants on which each rule fired, or should have."""
        self._varieties = Counter[tuple[str, str]]()
        self._cut: set[str] = set()
        """The rules for which a region has been cut out of a generated program."""
        self._seen: set[object] = set()
        self._draws, self._hits = defaultdict[object, float](float), defaultdict[object, float](float)

    def cases(self, most_seeds: int) -> Iterator[Case]:
        for site in self._sites:
            if self.made < most_seeds:
                yield from self._from_site(site)
        is_given, last_valid = any(family.rules for family in self._families), self.made
        sweep = self._sweep([family for family in self._families if family.rules])
        while self.made - last_valid < _INVALID_IN_A_ROW:
            share = 0.0 if is_given else 0.1 if any(family.rules for family in self._families) else 0.5
            is_new = self._is_blind or not self._families or self._chance.random() < share
            with suppress(Invalid):
                if self._chance.random() < _SWEEP_SHARE and (swept := next(sweep, None)):
                    yield from self._varied(*swept)
                else:
                    yield from self._generated() if is_new else self._drawn()
                last_valid = self.made

    def _from_site(self, site: RuleSite) -> Iterator[Case]:
        for case in site.regions():
            self.made += 1
            yield case
            outcome = self.outcome
            declined = {rule for rule, _ in outcome.refusals}
            self._novelty(outcome)
            if outcome.failure:
                return  # Its variants would fail for the same reason.
            if not outcome.unusable and (site.rule is None or site.rule in outcome.rules | declined):
                rules = outcome.rules & {site.rule} if site.rule else outcome.rules
                self._families.append(_Family(case, rules, bool(declined), outcome.rules))
                if site.rule or outcome.rules:
                    return

    def _generated(self) -> Iterator[Case]:
        is_straight = self._chance.choices([True, False], [2 * self._success(True), self._success(False)])[0]
        self.made += 1
        yield (case := generated(self._chance.getrandbits(32), is_straight, self._settings))
        outcome = self.outcome
        self._draws[is_straight] += 1
        self._hits[is_straight] += not outcome.unusable
        new = [rule for rule in outcome.sites if rule not in self._cut or self._chance.random() < 0.02]
        is_promising = self._novelty(outcome) or (outcome.rules and self._chance.random() < 0.2)
        if is_promising and not outcome.failure and not outcome.unusable:
            self._families.append(_Family(case, outcome.rules, bool(outcome.refusals)))
            while len(self._families) > _MOST_FAMILIES:
                self._forget(self._families.pop(self._chance.randrange(_MOST_FAMILIES)))
        for rule in new if not outcome.failure and not self._is_blind else ():
            self._cut.add(rule)
            yield from self._from_site(site_in(case, rule, outcome.sites[rule], self._settings))

    def _sweep(self, families: list[_Family]) -> Iterator[tuple[_Family, Case, Change]]:
        """In turn the broad changes, to as few seeds as fire all the rules, and the others, to each rule's least."""
        rules = sorted({rule for family in families for rule in family.rules})
        covering, left = list[_Family](), set(rules)
        while left:
            covering.append(max(families, key=lambda each: (len(each.fired & left), -_cost(each.seed))))
            left -= covering[-1].fired
        by_cost = sorted(families, key=lambda each: _cost(each.seed))
        least = dict.fromkeys(next(each for each in by_cost if rule in each.rules) for rule in rules)
        by_variety, by_cause = attrgetter("variety"), attrgetter("cause")
        turns = zip_longest(
            self._one_of_each(by_variety, covering, _BROAD),
            self._one_of_each(by_variety, least, _LOCAL),
            self._one_of_each(by_cause, least, _ARGUMENTS),
        )
        return filter(None, chain.from_iterable(turns))

    def _one_of_each(
        self, kind: Callable[[Change], str], families: Iterable[_Family], mutations: Sequence[Mutation]
    ) -> Iterator[tuple[_Family, Case, Change]]:
        for family, mutation in product(families, mutations):
            drawn = (mutation(family.seed, self._chance) for _ in range(_SWEEP_DRAWS))
            for change in {kind(each): each for each in drawn if each and kind(each)}.values():
                if change.words not in self._made_from.get(family.seed, ()):
                    yield family, family.seed, change._replace(mutation=mutation)

    def _drawn(self) -> Iterator[Case]:
        chance = self._chance
        family = self._choose_family()
        # Most slips are one change away, so those come first, until few are left that have not been tried.
        is_first = not family.members or chance.random() < max(
            0.3, 0.9 - len(self._made_from.get(family.seed, ())) / 400
        )
        parent = family.seed if is_first else chance.choices([*family.members], [*family.members.values()])[0]
        yield from self._varied(family, parent, self._draw(family, parent))

    def _varied(self, family: _Family, parent: Case, change: Change) -> Iterator[Case]:
        chance, mutation = self._chance, change.mutation
        self.made += 1
        self._made_from.setdefault(parent, set()).add(change.words)
        self._varieties[change.cause, change.variety] += 1
        family.tried[change.cause] += 1
        self._draws[mutation] += 0.25  # An invalid program costs little, so it counts for little.
        yield (case := varied(parent, [change], self._settings))
        outcome = self.outcome
        fires = bool(outcome.rules) and family.rules <= outcome.rules
        self._draws[mutation] += 0.75
        self._hits[mutation] += fires
        credited = outcome.rules | family.rules if family.rules else [*outcome.rules, None]
        self._spent.update(dict.fromkeys(credited, _cost(case)))
        is_new = not outcome.rules <= self._seen
        weight = 0 if outcome.failure or outcome.unusable else self._novelty(outcome) + 0.5 * fires
        if weight and len(case.changes) < _DEEPEST and len(case.nodes) < _MOST_NODES:
            family.members[case] = weight / len(case.changes)
            if len(family.members) > _MOST_MEMBERS:
                leaving = min(chance.sample([*family.members], 3), key=family.members.__getitem__)
                del family.members[leaving]
                self._made_from.pop(leaving, None)
            if is_new and not family.rules:
                self._families.append(_Family(case, outcome.rules))

    def _draw(self, family: _Family, parent: Case) -> Change:
        """A change that is new to this case: of a few of one kind, that with the least tried cause and variety."""
        made = self._made_from.setdefault(parent, set())
        weights = [weight * (0.5 + self._success(mutation)) for mutation, weight in MUTATIONS.items()]
        if not family.rules:  # Nothing fires yet, so other operators are what it needs.
            weights = [
                weight * (4 if mutation in _GROWING else 1) for mutation, weight in zip(MUTATIONS, weights, strict=True)
            ]
        for mutation in self._chance.choices(list(MUTATIONS), weights, k=_DRAWS):
            drawn = (mutation(parent, self._chance) for _ in range(3))
            if changes := [change for change in drawn if change and change.words not in made]:
                change = min(
                    changes, key=lambda each: (family.tried[each.cause], self._varieties[each.cause, each.variety])
                )
                return change._replace(mutation=mutation)
        made.clear()
        self.made += 1  # A search that can draw nothing must end too.
        raise Invalid

    def _choose_family(self) -> _Family:
        """First a rule, the more likely the less work it has had, since clean-up needs no help to be tested."""
        by_rule: dict[str | None, list[_Family]] = {}
        for family in self._families:
            by_rule.setdefault(min(sorted(family.rules), key=self._spent.__getitem__, default=None), []).append(family)
        # Those on which nothing fires share one turn, as if they were a rule that is well tested.
        weights = [
            (1 if rule else 0.3) / (100 + self._spent[rule]) / min(_cost(each.seed) for each in families)
            for rule, families in by_rule.items()
        ]
        (families,) = self._chance.choices([*by_rule.values()], weights)
        # The more operators a seed has, the fewer of its variants touch the ones that matter.
        focus = [
            (1 + 4 * each.is_near_miss * (not each.rules)) / (len(each.seed.operators) + 1) ** 2 for each in families
        ]
        return self._chance.choices(families, focus)[0]

    def _success(self, kind: object) -> float:
        return (self._hits[kind] + 1) / (self._draws[kind] + 2)

    def _novelty(self, outcome: Outcome) -> float:
        """Most for a rule or a refusal that is new, and some for a new mix of known ones."""
        parts, mix = {*outcome.rules, *outcome.refusals}, (outcome.rules, outcome.refusals)
        novelty = 4.0 if parts - self._seen else 1.5 if parts and mix not in self._seen else 0.0
        self._seen |= {*parts, mix}
        return novelty

    def _forget(self, family: _Family) -> None:
        for case in (family.seed, *family.members):
            self._made_from.pop(case, None)
