import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.analysis.audit import Severity
from inspector.analysis.overlap import (
    Footprint,
    Overlap,
    Surveyor,
    exact_overlap,
    internal_overlap,
    overlap_status,
    repeats_elements,
    shares_memory,
)
from inspector.analysis.survey import Survey
from inspector.ir.dtypes import DType
from inspector.ir.editor import Editor
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.running import run
from tests.pipelines import program_of, tensor

BASE = Tensor.empty([200], DType.FLOAT32)
axes = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), max_size=3)
views = st.builds(
    lambda pairs, at: BASE.strided([n for n, _ in pairs], [s for _, s in pairs], at), axes, st.integers(0, 9)
)


@pytest.mark.parametrize(
    ("pair", "status", "shared"),
    [
        ("x, x", Overlap.FULL, True),
        ("x, x.view(4, 4)", Overlap.FULL, True),
        ("x, x.view(-1)", Overlap.PARTIAL, True),
        ("x[:3], x[2:]", Overlap.PARTIAL, True),
        ("x[:2], x[2:]", Overlap.NO, False),
        ("x, x[:0]", Overlap.NO, False),
        ("x[:, :2], x[:, 2:]", Overlap.TOO_HARD, False),
        ("x[:, 1], x[2]", Overlap.TOO_HARD, True),
        ("x[:, 1], x + 1", Overlap.TOO_HARD, False),
    ],
)
def test_status_and_exact_answer(pair, status, shared):
    (results,) = run(program_of(f"def forward(x): return {pair}"), [tensor(4, 4)]).last.results
    a, b = map(Surveyor(), results)
    assert (overlap_status(a, b)[0], shares_memory(a, b)) == (status, shared)


@given(views, views)
def test_the_exact_answers_agree_with_counting(a, b):
    a, b = map(Surveyor(), (a, b))
    first, second = (view.byte_offsets().tolist() for view in (a, b))
    assert shares_memory(a, b) == bool(set(first) & set(second))
    assert repeats_elements(a) == (len(set(first)) < len(first))
    if internal_overlap(a) is not Overlap.TOO_HARD:
        assert (internal_overlap(a) is Overlap.FULL) == repeats_elements(a)


def findings_of(body, tamper=None):
    survey = Survey(program_of(f"def forward(x): {body}"))
    if tamper:
        tamper(survey)
    survey.run([tensor(4, 4)])
    return [(finding.severity, finding.node.kind) for finding in survey.findings()]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return x.t().relu_() + 1", []),
        ("return x[:, 1] + 1", [(Severity.WARNING, "aten::add")]),
        ("return x.expand(2, 4, 4).unbind(0)", [(Severity.NOTE, "aten::unbind")]),
        ("a, b = [x, x]; return a.type_as(b)", [(Severity.NOTE, "prim::ListUnpack"), (Severity.NOTE, "aten::type_as")]),
    ],
)
def test_each_node_is_checked(body, expected):
    assert findings_of(body) == expected


def test_a_result_declared_fresh_that_is_not_is_an_error():
    survey = Survey(program_of("def forward(x): return x.neg()"))
    survey.run([tensor(2)])
    neg, x = survey.flat.program.graph.results[0].node, tensor(2)
    survey.audit((0,), survey.flat.program.graph.block.head, [], [x])
    survey.audit((neg.id,), neg, [x], [x])
    messages = " ".join(finding.message for finding in survey.findings() if finding.severity is Severity.ERROR)
    assert "never alias" in messages
    assert "declares its result fresh" in messages


def test_a_run_contradicts_a_wrong_type():
    def mistype(survey):
        Editor(survey.flat.program).set_type(survey.flat.program.graph.results[0], TensorType(DType.INT64))

    assert findings_of("return x.neg()", mistype) == [(Severity.ERROR, "aten::neg")]


def test_the_exact_overlap_is_that_of_the_sets_of_bytes():
    chance = random.Random(0)

    def view():
        rank = chance.randrange(4)
        sizes, strides = (tuple(chance.choice(some) for _ in range(rank)) for some in ((1, 2, 3, 4), (0, 1, 2, 4, 8)))
        return Footprint(chance.random(), 0, 4000, chance.randrange(2), sizes, strides, chance.choice((4, 4, 8)))

    def covered(it):
        return {int(start) + byte for start in it.byte_offsets() for byte in range(it.itemsize)}

    for _ in range(3000):
        a, b = view(), view()
        one, other = covered(a), covered(b)
        assert exact_overlap(a, b) is (Overlap.FULL if one == other else Overlap.PARTIAL if one & other else Overlap.NO)
