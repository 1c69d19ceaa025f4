"""Where a student is in a lesson, and how they did there."""

from dataclasses import dataclass

from inspector.workspace.lessons.formulas import within
from inspector.workspace.lessons.lesson import Lesson, Scene, Stop
from inspector.workspace.lessons.marking import is_right
from inspector.workspace.lessons.working_out import Worked


@dataclass(frozen=True)
class Place:
    lesson: Lesson
    index: int = 0
    given: str | None = None
    """The answer to the stop's question. Until there is one, nothing of the reveal is run or shown."""

    @property
    def stop(self) -> Stop:
        return self.lesson.stops[self.index]

    @property
    def scene(self) -> Scene:
        return self.stop.question.reveal if self.stop.question and self.given is not None else self.stop.scene

    @property
    def has_plugin(self) -> bool:
        """The student's plugin takes part from the first exercise on."""
        return bool(self.lesson.starter) and any(stop.goals for stop in self.lesson.stops[: self.index + 1])

    def formulas(self) -> list[str]:
        stop, question = self.stop, self.stop.question
        prose = [self.scene.say, stop.hint, *(goal.say for goal in stop.goals)]
        asked = [] if not question else within(question.ask) if self.given is None else [question.answer]
        return [*(formula for text in prose for formula in within(text)), *asked, *(goal.holds for goal in stop.goals)]

    def mark(self, worked: Worked) -> bool | None:
        """Whether the answer is right, or every goal is met. None if there is nothing to judge."""
        stop, question = self.stop, self.stop.question
        if question and self.given is not None and question.answer in worked.facts:
            return is_right(question, self.given, worked.facts[question.answer])
        return all(worked.facts.get(goal.holds) for goal in stop.goals) if stop.goals else None
