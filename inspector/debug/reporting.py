"""A check's report as JSON for scripts, and as text for people."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from inspector.debug.check import Blame, Report
from inspector.debug.graph_diff.lineage import CAPTURE_RULE, STAGE_RULE
from inspector.debug.losses import by_layer, where
from inspector.debug.numerics.measures import Error, describe
from inspector.debug.placing import described
from inspector.debug.verdicts import Comparison, LocalError, Verdict
from inspector.errors import counted
from inspector.ir.journal import Journal

if TYPE_CHECKING:
    from rich.table import Table

    from inspector.debug.values.pairing import PairedValue, Pairing

_COLOURS = {Verdict.SAME: "green", Verdict.LOSSY: "yellow", Verdict.DIFFERENT: "red", Verdict.BROKEN: "red"}
_MOST_ROWS, _MOST_LAYERS = 12, 5


def as_json(journal: Journal, report: Report, pairing: Pairing | None = None) -> dict[str, Any]:
    """An error or a ratio that is infinite is null."""
    coverage = report.coverage
    data: dict[str, Any] = {
        "verdict": str(report.verdict),
        "first_bad": report.first_bad and _blame_json(journal, report.first_bad),
        "reason": report.deciding.reason,
        "snr": report.snr,
        "top_1_agreement": report.end.agreement,
        "layers": [_local_json(loss) for loss in by_layer(report.end.losses)],
        "inputs": report.inputs,
        "steps": report.end.position,
        "values": _pairs_json(report.end),
        "judged": [{"step": p.position, "verdict": str(p.verdict), **_error_json(p)} for p in report.points],
        "coverage": {
            "inputs": coverage.inputs,
            "not_tried": coverage.left_out,
            "never_ran": [block.description for block in coverage.unrun],
            "not_compared": coverage.unpaired,
            "noted": coverage.notes,
        },
    }
    if report.graphs:
        data |= {"graph": report.graph, "graphs": report.graphs}
    if pairing:
        first = pairing.first_divergence
        data["first_divergence"] = first and _value_json(first)
        data["intermediate"] = [_value_json(value) for value in pairing.values.values()]
    return data


def _blame_json(journal: Journal, blame: Blame) -> dict[str, Any]:
    step = journal.step(blame.step)
    return {
        "stage": blame.stage,
        "pass": blame.pass_name,
        "step": blame.step,
        "reason": blame.reason,
        "rule": step.rule,
        "phase": blame.phase,
        "modules": blame.modules,
        "source": blame.source,
        "local": blame.evidence.fault and _local_json(blame.evidence.fault),
        "title": step.title,
        "rule_source": step.rule_source and str(step.rule_source),
        "values": _pairs_json(blame.evidence),
    }


def _local_json(error: LocalError) -> dict[str, Any]:
    ratios = {"snr": error.snr, "allowed_snr": error.allowed}
    return {
        "operator": error.operator,
        "modules": error.modules,
        "source": error.source,
        **{name: ratio if math.isfinite(ratio) else None for name, ratio in ratios.items()},
        "clipped": error.clipped,
    }


def _pairs_json(comparison: Comparison) -> list[dict[str, Any]]:
    return [{"name": pair.name, "verdict": str(pair.verdict), **_error_json(pair)} for pair in comparison.pairs]


def _value_json(value: PairedValue) -> dict[str, Any]:
    local = value.local and _error_json(value.local)
    place = {"module": value.module or None, "source": value.source, "rule": value.rule or None}
    return {"value": value.label, **place, "accumulated": _error_json(value.accumulated), "local": local}


def _error_json(error: Any) -> dict[str, float | None]:
    numbers = {"max_error": error.max_error, "snr": error.snr}
    return {name: number if math.isfinite(number) else None for name, number in numbers.items()}


def print_report(journal: Journal, report: Report, pairing: Pairing | None = None) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    shown = report.deciding
    console.print(Text.assemble((str(report.verdict), f"bold {_COLOURS[report.verdict]}"), ": ", shown.reason))
    for line in blame_lines(journal, report):
        console.print(line)
    if pairs := sorted(shown.pairs, key=lambda pair: -pair.verdict):
        rows = [(p.name, describe(p.optimized), *_figures(p), str(p.verdict)) for p in pairs]
        console.print("", _table(("Value", "Type", "Max error", "SNR", "Verdict"), rows), sep="\n")
    if pairing:
        values = sorted(pairing.values.values(), key=lambda value: value.noise_rank)
        values = [value for value in values if value.accumulated.max_error or value.diverges]
        if lines := [(v.label, v.module, *_figures(v.local), *_figures(v.accumulated)) for v in values]:
            headers = "Intermediate value", "Module", "Local error", "SNR", "Accumulated", "SNR"
            console.print("", _table(headers, lines), sep="\n")
        first = pairing.first_divergence
        console.print(f"\nFirst to diverge: {_value_text(first)}" if first else "\nNo paired value diverges.")
    elif len(layers := by_layer(shown.losses)) > 1:
        worst = [(where(loss), f"{loss.snr:.1f} dB", f"{loss.clipped:.2%}" if loss.clipped else "") for loss in layers]
        console.print("", _table(("Layer", "Its own SNR", "Clipped"), worst, _MOST_LAYERS), sep="\n")
    console.print(f"\nJudged: {len(report.points):,} of {counted(report.end.position, 'step')}", style="dim")
    for line in report.coverage.lines():
        console.print(line, style="dim")


def _value_text(value: PairedValue) -> str:
    place = described([value.module] if value.module else [], value.source)
    ratio = f"at {value.local.snr:.1f} dB" if value.local and math.isfinite(value.local.snr) else ""
    return ", ".join(filter(None, (f"{value.label} {place}".strip(), ratio, value.rule and f"made by {value.rule}")))


def blame_lines(journal: Journal, report: Report) -> list[str]:
    return [*_graph_lines(report), *_step_lines(journal, report)]


def _graph_lines(report: Report) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, verdict in report.graphs.items():
        names.setdefault(verdict, []).append(name)
    verdicts = "; ".join(f"{verdict}: {', '.join(alike)}" for verdict, alike in names.items())
    return [f"This is graph {report.graph} of {len(report.graphs):,} ({verdicts})."] if verdicts else []


def _step_lines(journal: Journal, report: Report) -> list[str]:
    if not (blame := report.first_bad):
        return []
    step = journal.step(blame.step)
    is_stage = step.rule == STAGE_RULE
    where = f"step {blame.step:,}, in {f'stage {blame.stage}' if is_stage else blame.pass_name}"
    lines = ["", f"First bad: {where}: {step.title}", f"  {step.reason.strip().rpartition(chr(10))[2]}"]
    if place := described(blame.modules, blame.source):
        lines.append(f"  It is {place}.")
    if blame.phase:
        lines.append(f"  The phase is {blame.phase}.")
    if step.rule_source:
        what = "The pass is" if is_stage else f"The rule is {step.rule},"
        lines.append(f"  {what} at {step.rule_source.file}:{step.rule_source.line}.")
    if not is_stage and step.rule != CAPTURE_RULE and not step.real:
        good = "The program is good before it. " if report.is_good_before_blame else ""
        lines.append(f"  {good}--skip {blame.step} leaves it out.")
    if step.remedy:
        lines.append(f"  {step.remedy}")
    if not report.end.verdict.is_bad:
        lines.append("  A later step hides the error on these inputs.")
    return [*lines, f"  It shows on {report.inputs}."] if report.inputs != report.coverage.inputs[0] else lines


def _figures(error: Error | Any) -> tuple[str, str]:
    if error is None:
        return "", ""
    return f"{error.max_error:.3g}", f"{error.snr:.1f} dB" if math.isfinite(error.snr) else "-"


def _table(headers: tuple[str, ...], rows: list[Any], most: int = _MOST_ROWS) -> Table:
    from rich.table import Table

    more = len(rows) - most
    table = Table(*headers, box=None, pad_edge=False, caption=f"and {more:,} more" if more > 0 else None)
    for row in rows[:most]:
        table.add_row(*row)
    return table
