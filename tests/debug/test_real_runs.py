"""Judging a compilation whose last step is what the generated code really gave."""

from dataclasses import replace

import numpy as np
import pytest

from inspector.debug.check import check
from inspector.debug.graph_diff.stages import add_stage
from inspector.ir.journal import Journal, RealRun, Step
from inspector.ir.parser import parse_ir
from inspector.ir.tensor import Tensor

A, B = (Tensor.of(np.array(each, np.float32)) for each in ([1, 2, 0.7], [0.1, 0.2, 0.25]))
RIGHT, WRONG = [9, 9, 2], [10, 10, 2]


def graph(operator):
    return parse_ir(f"graph(%a : Tensor, %b : Tensor):\n  %c : Tensor = aten::{operator}(%a, %b)\n  return (%c)\n")


def compiled(operators, result, **details):
    journal = Journal(graph("floor_divide"))
    for operator in operators:
        add_stage(journal, operator, graph(operator), phase="post_grad")
    real = RealRun((A, B), (Tensor.of(np.array(result, np.float32)),), (A, B))
    journal.begin_pass("codegen", "codegen")
    journal.record(Step("code generation", "result", "It ran.", real=replace(real, **details)))
    blame = check(journal, [A, B]).first_bad
    return blame and blame.pass_name


@pytest.mark.parametrize(
    "operators, result, details, guilty",
    [
        ([], RIGHT, {}, None),
        ([], WRONG, {}, "codegen"),  # Exact inputs leave no tie to fall the other way.
        ([], WRONG, {"agrees_with_eager": True}, None),
        (["mul"], WRONG, {}, "mul"),
        (["mul"], RIGHT, {}, None),
        (["mul"], RIGHT, {"why_not": "there is no C++ compiler"}, "mul"),
        (["mul"], WRONG, {"unrepeatable": (("output", "0"),)}, "mul"),
        (["mm", "floor_divide", "mul"], WRONG, {}, "mul"),
    ],
)
def test_who_is_blamed(operators, result, details, guilty):
    assert compiled(operators, result, **details) == guilty
