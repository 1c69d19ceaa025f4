"""The job that finds where a scene is on the timeline, and the values of its formulas there."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspector.errors import InspectorError, counted
from inspector.ir.graph import Site
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report
from inspector.workspace.lessons.facts import Fact, Moment
from inspector.workspace.lessons.formulas import evaluate
from inspector.workspace.lessons.lesson import Scene
from inspector.workspace.lessons.references import find, position_named, refusals_of


@dataclass
class Worked:
    position: int = 0
    site: Site | None = None
    is_at_refusal: bool = False
    facts: dict[str, Fact] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)
    """Why a formula has no value. Under "" is why the scene cannot be shown as written."""


def work_out(work: Investigation, report: Report, scene: Scene, formulas: Sequence[str]) -> Worked:
    """The student may have edited anything away, and what is left is still worked out."""
    worked = Worked()
    try:
        worked.position = position_named(work.journal, scene.step)
        if scene.declined:
            refusals = refusals_of(work.journal, str(scene.step))
            if not 1 <= scene.declined <= len(refusals):
                raise InspectorError(f"{scene.step} declined {counted(len(refusals), 'candidate')}")
            worked.position, worked.is_at_refusal = refusals[scene.declined - 1].position, True
        if scene.select:
            worked.site = find(Moment(work, worked.position).program, scene.select).site
    except InspectorError as error:
        worked.unknown[""] = str(error)
    moment = Moment(work, worked.position)
    for formula in dict.fromkeys(formulas):
        try:
            worked.facts[formula] = evaluate(formula, moment)
        except InspectorError as error:
            worked.unknown[formula] = str(error)
    return worked
