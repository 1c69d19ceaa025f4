"""`inspector analyze`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from inspector.analysis.explanation import label
from inspector.analysis.overlap import Footprint, Surveyor, overlap_status, shares_memory
from inspector.analysis.shape_facts import fact_text
from inspector.analysis.survey import Survey
from inspector.cli.flags import add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Value
from inspector.ir.program import Program
from inspector.ir.size_constraints import symbol_values
from inspector.ir.sizes import Expression, Symbol, symbols_of
from inspector.ir.tensor import Tensor

Report = dict[str, Any]
_MOST_ROWS = 40


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--why", metavar="VALUE", help="explain one value's device, aliases and liveness")


def run(arguments: Namespace) -> int:
    request = request_from(arguments)
    opened = Opened(request)
    opened.run_to_step()
    _unpack_returned_tuple(opened.program)
    survey = Survey(opened.program, opened.argument_types())
    if arguments.why:
        print(*_why(survey, arguments.why), sep="\n")
        return 0
    results, raised = None, None
    if request.inputs.path:
        try:
            results = survey.run(opened.inputs().values, opened.request.settings).last.results
        except CannotRunError:
            raise
        except RunError as error:
            raised = str(error)  # A conflict is just what the report is there to explain.
    report = _report(survey, results, raised)
    opened.tell_notices()
    if arguments.json:
        print(json.dumps(report, indent=1))
    else:
        _print(report)
    return 0


def _unpack_returned_tuple(program: Program) -> None:
    block = program.graph.block
    if len(block.results) == 1 and isinstance(type_ := block.results[0].type, types.TupleType):
        editor, built = Editor(program), block.results[0].node
        with editor.before(block.tail):
            is_built = built.kind == "prim::TupleConstruct"
            items = (
                built.inputs if is_built else editor.insert("prim::TupleUnpack", block.results, type_.elements).outputs
            )
        editor.set_results(block, items)


def _report(survey: Survey, results: Sequence[Any] | None, raised: str | None) -> Report:
    outputs, surveyor = survey.flat.program.graph.results, Surveyor()
    footprints = {index: surveyor(held) for index, held in enumerate(results or ()) if isinstance(held, Tensor)}
    tensors = [index for index, value in enumerate(outputs) if isinstance(value.type, types.TensorType)]
    problems = [
        {"severity": finding.severity.value, "node": label(finding.node), "message": finding.message}
        for finding in survey.findings()
    ]
    return {
        "outputs": [_output(survey, value) for value in outputs],
        "symbols": _symbols(survey),
        "guards": list(map(str, survey.flat.program.guards)),
        "pairs": [
            {"a": a, "b": b, "may_alias": survey.aliases.may_alias(outputs[a], outputs[b])}
            | {"must_alias": survey.aliases.must_alias(outputs[a], outputs[b])}
            | _overlap(footprints.get(a), footprints.get(b))
            for a, b in combinations(tensors, 2)
        ],
        "alias_sets": {group.name: [value.name for value in group.values] for group in survey.alias_sets.sets},
        "problems": problems + [{"severity": "error", "node": "the run", "message": raised}] * bool(raised),
    }


def _output(survey: Survey, value: Value) -> Report:
    where, fact = survey.devices.of(value), survey.shapes.of(value)
    tensor = fact if isinstance(fact, types.TensorType) else None
    shape = survey.symbolic.shape(value)
    return {
        "name": value.name,
        "type": (tensor and fact_text(tensor)) or str(types.unshaped(value.type)),
        "symbolic_shape": shape and [str(size) if isinstance(size, Expression) else size for size in shape],
        "dtype": tensor and tensor.dtype and str(tensor.dtype),
        "shape": tensor and tensor.sizes,
        "device": where.device and str(where.device),
        "certainty": where.certainty.value,
        "devices": sorted(map(str, where.devices)),
    }


def _symbols(survey: Survey) -> Report:
    """Each symbol of the arguments and the outputs, with its range and its value in the sample."""
    program = survey.flat.program
    shapes = [survey.symbolic.shape(value) or () for value in (*program.arguments, *program.graph.results)]
    sample = symbol_values(program, survey.argument_types) if survey.argument_types else {}
    return {
        symbol.name: {"min": symbol.low, "max": symbol.high, "sample": sample.get(symbol.name)}
        for symbol in symbols_of(size for shape in shapes for size in shape)
    }


def _overlap(a: Footprint | None, b: Footprint | None) -> Report:
    if a is None or b is None:
        return {"overlap": None, "shares_memory": None}
    return {"overlap": overlap_status(a, b)[0].value, "shares_memory": shares_memory(a, b)}


def _why(survey: Survey, name: str) -> list[str]:
    program = survey.flat.program
    named = (value for node in program.graph.walk(ends=True) for value in node.outputs)
    value = next((value for value in named if value.name == name.removeprefix("%")), None)
    if value is None:
        raise InspectorError(
            f"there is no value {name}; `inspector opt` with the same -p, inline among them, shows all"
        )
    alive = [] if value.node.kind == "prim::Param" else survey.liveness.why(value.node).lines
    return [*survey.devices.why(value).lines, *survey.alias_sets.why(value).lines, *alive]


def _print(report: Report) -> None:
    names = [f"%{output['name']}" for output in report["outputs"]]
    answers = {True: "yes", False: "no", None: "-"}

    def device(output: Report) -> str:
        listed = f" ({', '.join(output['devices'])})" if output["devices"] else ""
        return output["device"] or ("-" if output["certainty"] == "known" else output["certainty"] + listed)

    def pair(row: Report) -> list[str]:
        alias = "must" if row["must_alias"] else "may" if row["may_alias"] else "never"
        overlap = (row["overlap"] or "-").replace("_", " ")
        return [names[row["a"]], names[row["b"]], alias, overlap, answers[row["shares_memory"]]]

    def type_(output: Report) -> str:
        shape = output["symbolic_shape"] or ()
        spelled = ", ".join("?" if size is None else str(size) for size in shape)
        is_symbolic = any(isinstance(size, str) for size in shape)
        return f"{output['type']}, in general [{spelled}]" if is_symbolic else str(output["type"])

    def symbol(name: str, row: Report) -> list[str]:
        sample = "-" if row["sample"] is None else str(row["sample"])
        return [name, Symbol(name, row["min"], row["max"]).range_text, sample]

    outputs = zip(names, report["outputs"], strict=True)
    _table(
        ("Output", "Type", "Device (simulated)"), ((name, type_(output), device(output)) for name, output in outputs)
    )
    _table(("Symbol", "Range", "In the sample"), (symbol(*each) for each in report["symbols"].items()))
    _table(("Guard",), ([guard] for guard in report["guards"]))
    _table(("Output", "and", "Alias", "Overlap", "Share bytes"), map(pair, report["pairs"]))
    _table(
        ("Alias set", "Values"),
        ((name, " ".join(f"%{v}" for v in values)) for name, values in report["alias_sets"].items()),
    )
    _table(("Problem", "At", "What"), (row.values() for row in report["problems"]))
    if report["pairs"] and report["pairs"][0]["overlap"] is None and not report["problems"]:
        print("Overlap comes from a run: give --inputs.")


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    listed = list(rows)
    if listed:
        more = f"and {len(listed) - _MOST_ROWS} more; --json has all" if len(listed) > _MOST_ROWS else None
        table = Table(*headings, box=None, pad_edge=False, caption=more, caption_justify="left")
        for row in listed[:_MOST_ROWS]:
            table.add_row(*row)
        Console(markup=False, highlight=False, emoji=False).print(table, "")
