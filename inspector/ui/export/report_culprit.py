"""The part of the report on the guilty step: its reason, its picture, what it changed, and its rule."""

import base64
import inspect
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from tokenize import TokenError

from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from inspector.debug.check import Report
from inspector.debug.graph_diff.diff import diff_lines
from inspector.formats.recording.paths import ShortPaths
from inspector.ir.journal import Step
from inspector.ir.program import Program
from inspector.layout.diagram import Diagram
from inspector.layout.walking import neighbourhood
from inspector.ui.canvas.changes import StepView
from inspector.ui.canvas.sheet import Sheet, look_of
from inspector.ui.widgets.markup import Html, sentence, tag
from inspector.workspace.engine.investigation import Investigation

_MOST_LINES, _MOST_CENTRES = 120, 6
_DIFF_LOOKS = {"+": "added", "-": "removed", "!": "changed", "@": "hunk"}


def culprit(work: Investigation, report: Report, paths: ShortPaths) -> Iterator[Html]:
    if not (blame := report.first_bad):
        return
    step = work.journal.step(blame.step)
    yield tag("p", f"Step {blame.step:,}, in ", tag("code", blame.pass_name), look="muted")
    yield tag("h3", step.title)
    reason = paths.within(step.reason.strip())
    yield tag("pre", reason) if "\n" in reason else tag("p", sentence(reason))
    if step.formula:
        yield tag("pre", step.formula)
    hidden = "" if report.end.verdict.is_bad else " A later step hides the error on these inputs."
    yield tag("p", f"The program is good before this step, and {blame.evidence.verdict} after it.{hidden}")
    with work.journal.visiting(blame.step):
        pictures = list(_picture(work.program, step))
    yield from pictures
    if diff := diff_lines(work.journal, blame.step - 1, blame.step):
        yield tag("h4", "What it changed")
        lines = _capped([f"{line.sign} {line.text}" for line in diff])
        rows = (tag("span", line.removeprefix("@ "), look=_DIFF_LOOKS.get(line[0], "")) for line in lines)
        yield tag("pre", *rows, look="diff")
    if source := step.rule_source:
        yield tag("h4", "The rule ", tag("code", step.rule), tag("span", f"{paths(source.file)}:{source.line}"))
        if lines := _definition(work.rule_text(source).splitlines(True)[max(source.line - 1, 0) :]):
            coloured = highlight("\n".join(_capped(lines)), PythonLexer(), HtmlFormatter(nowrap=True))
            yield tag("pre", Html(coloured), look="python")


def _picture(program: Program, step: Step) -> Iterator[Html]:
    """The step's neighbourhood, once for each theme."""
    diagram = Diagram(program)
    view = StepView(diagram, step)
    subject = program.nodes.get(-1 if step.subject is None else step.subject)
    items = (view.subjects() or (diagram.showing(subject) if subject and subject.alive else []))[:_MOST_CENTRES]
    diagram.folding.revealed = diagram.closed_around(items)
    diagram.arrange()
    if not (centres := list(filter(None, map(diagram.index_of, items)))):
        return
    # In two hops, so that the other users of an operand show: a lost write is about them.
    near = [diagram.scene.by_key[key] for key in neighbourhood(diagram.scene, centres, 1)]
    diagram.only = neighbourhood(diagram.scene, near, 1)
    diagram.arrange()
    light, dark = (Sheet(diagram.scene, look_of(diagram, theme, None, {}, view.marks())) for theme in ("light", "dark"))
    source = f'<source media="(prefers-color-scheme: dark)" srcset="{_address(dark)}">'
    image = f'<img alt="The graph around the step" width="{light.width}" src="{_address(light)}">'
    yield tag("figure", tag("picture", Html(source + image)), tag("figcaption", "The graph around it, after the step."))


def _address(sheet: Sheet) -> str:
    return f"data:image/png;base64,{base64.b64encode(sheet.png()).decode()}"


def _definition(lines: list[str]) -> list[str]:
    """The function that the lines begin with."""
    with suppress(SyntaxError, TokenError):
        lines = list(inspect.getblock(lines))
    return textwrap.dedent("".join(lines)).splitlines()


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"… and {more:,} more lines"] if more > 0 else lines
