"""Putting a fact into words, and judging the student's answer against it."""

import math

from inspector.workspace.lessons.facts import Fact
from inspector.workspace.lessons.lesson import Question

_NAMED_DIGITS = 3


def in_words(fact: Fact) -> str:
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    if isinstance(fact, float) and math.isinf(fact):
        return "infinity" if fact > 0 else "-infinity"
    if isinstance(fact, float) and not 10**_NAMED_DIGITS <= abs(fact) < 1e9:
        return f"{fact:.{_NAMED_DIGITS}g}"
    return fact if isinstance(fact, str) else f"{round(fact):,}"


def is_right(question: Question, given: str, fact: Fact) -> bool:
    """Among choices that are all numbers, the nearest is right."""
    if _plain(given) == _plain(in_words(fact)):
        return True
    number, choices = _number(given), [_number(choice) for choice in question.choices]
    if isinstance(fact, str | bool) or number is None:
        return False
    if choices and None not in choices:
        return number == min((choice for choice in choices if choice is not None), key=lambda it: _distance(it, fact))
    return number == fact or (math.isfinite(fact) and abs(number - fact) <= question.within * abs(fact))


def _distance(choice: float, fact: float) -> tuple[float, float]:
    """In orders of magnitude, so that 1e-9 is nearer to 1e-7 than to 0."""
    if choice == fact:
        return 0, 0
    is_comparable = 0 < choice * fact < math.inf
    return abs(math.log(choice / fact)) if is_comparable else math.inf, abs(choice - fact)


def _plain(text: str) -> str:
    return "".join(text.casefold().replace("×", "x").split())


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", ""))
    except ValueError:
        return None
