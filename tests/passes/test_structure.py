"""Unrolling, tuple lowering, mutation removal and fusion."""

import pytest

from inspector.ir.types import TupleType
from tests.pipelines import checked, journal_of, operators, refusals, tensor

LOOP = """
    def forward(x: Tensor, n: int):
        for i in range({}):
            x = x * i + 1
        return x
"""


def test_a_short_constant_loop_is_unrolled():
    assert operators(checked(LOOP.format(3), "unroll-loops", tensor(2), 0)) == ["mul", "add"] * 3


@pytest.mark.parametrize("trips", ["n", "1000"])
def test_other_loops_stay(trips):
    assert "Loop" in operators(checked(LOOP.format(trips), "unroll-loops", tensor(2), 2))


def test_tuples_leave_branches_and_loops():
    source = """
        def forward(x: Tensor, n: int):
            state = (x, (x.neg(), 0))
            for i in range(n):
                state = (state[1][0], (state[0].sin(), i)) if i % 2 == 0 else state
            return state[0] + state[1][1]
    """
    graph = checked(source, "lower-tuples,dce", tensor(2), 3).program.graph
    assert not any(isinstance(value.type, TupleType) for node in graph.walk(ends=True) for value in node.outputs)


@pytest.mark.parametrize("n", [0, 1, 2])
def test_a_tuple_that_an_early_return_leaves_uninitialized_is_lowered(n):
    source = """
        def forward(x: Tensor, n: int):
            if n > 0:
                x = x.sin()
                if n > 1:
                    return x, x.neg()
            return x.cos(), x
    """
    graph = checked(source, "lower-tuples,dce", tensor(2), n).program.graph
    assert "prim::TupleUnpack" not in [node.kind for node in graph.walk()]


def test_a_private_write_becomes_functional():
    source = "def forward(x: Tensor): a = x.neg(); b = a.sin(); a.relu_(); a.mul_(2); return a + b"
    assert operators(checked(source, "remove-mutation", tensor(4))) == ["neg", "sin", "relu", "mul", "add"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("x.relu_(); return x", "may share memory"),
        ("a = x.neg(); a.t().relu_(); return a", "may share memory"),
        ("a = x.neg(); b = a.t(); a.relu_(); return b", "keep a way"),
        ("a = x.neg(); held = [a]; a.relu_(); return held[0]", "keep a way"),
        ("a = x.neg(); a.add_(x.double()); return a", "may promote"),
    ],
)
def test_a_write_that_shows_stays(body, reason):
    journal = checked(f"def forward(x: Tensor): {body}", "remove-mutation", tensor(2, 2))
    assert journal.steps == []
    assert reason in refusals(journal)


def test_appends_become_whole_lists():
    source = (
        "def forward(x: Tensor): xs = [x]; xs.append(torch.cat(xs)); xs.append(torch.cat(xs)); return torch.cat(xs)"
    )
    assert "append" not in operators(checked(source, "remove-list-mutation", tensor(2)))


def edits_made(journal):
    return sum(len(step.edits) for step in journal.steps)


def repeated(start, lines, count, result):
    body = [start, *lines * count, f"return {result}"]
    return "def forward(x: Tensor, n: int):\n" + "".join(f"    {line}\n" for line in body)


@pytest.mark.parametrize(
    ("lines", "appends_left"),
    [
        (["xs.append(xs[-1].sin() + len(xs) + xs[0])"], 0),
        (["xs.append(xs[n] + 1)", "xs.append(torch.stack(xs).sum(0))"], 0),
        (["if n > 0:", "    x = xs[-1] + torch.stack(xs).sum(0)", "xs.append(x.sin())"], 0),
        (["xs.append(xs[-1].sin())", "xs[0] = xs[-1]"], 2),
        (["xs.append(xs[-1].sin())", "for _ in range(n):", "    xs.append(xs[-1] + len(xs))"], 5),
    ],
)
def test_a_list_that_is_read_between_appends_shows_what_it_held_then(lines, appends_left):
    source = repeated("xs = [x, x.cos()]", lines, 3, "torch.stack(xs)")
    assert operators(checked(source, "remove-list-mutation", tensor(2), 1)).count("append") == appends_left


def test_a_read_past_the_end_of_a_growing_list_still_raises():
    source = repeated("xs = [x]", ["xs.append(x)", "x = xs[2]"], 2, "x")
    assert operators(journal_of(source, "remove-list-mutation")).count("__getitem__") == 2


@pytest.mark.parametrize(
    ("start", "lines", "result"),
    [("ys = [x]", ["ys.append(ys[-1].sin())"], "ys"), ("y = x.neg()", ["y.sin_()", "x = x + y"], "x, y")],
)
def test_twice_the_writes_take_twice_the_edits(start, lines, result):
    few, many = (checked(repeated(start, lines, count, result), "remove-mutation", tensor(2), 1) for count in (40, 80))
    assert not {"append", "sin_"} & set(operators(many))
    assert edits_made(many) <= 2.1 * edits_made(few)


def test_a_long_run_of_writes_ends_at_a_view():
    lines = [*["y.sin_()", "x = x + y"] * 40, "v = y.t()", "y.cos_()"]
    journal = checked(repeated("y = x.neg()", lines, 1, "x, v"), "remove-mutation", tensor(2, 2), 1)
    assert [name for name in operators(journal) if name.endswith("_")] == ["cos_"]


def test_a_refusal_does_not_follow_a_write_through_the_whole_program():
    few, many = (
        journal_of(repeated("x = x.neg()", ["x.t().sin_()", "x = x.cos()"], count, "x"), "dce") for count in (20, 40)
    )
    first = [journal.passes[0].refusals[-1].reason for journal in (few, many)]
    assert "is returned" in first[0]
    assert first[0].count(".") == first[1].count(".")


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("return (x + y).relu()", ["_add_relu"]),
        ("return x.add_(y).relu_()", ["_add_relu_"]),
        ("return x.add_(y).relu()", ["add_", "relu"]),
        ("s = x + y; return s.relu() * s", ["add", "relu", "mul"]),
        ("s = x.add_(y); t = x.neg(); return s.relu_() * t", ["add_", "neg", "relu_", "mul"]),
        ("s = x + y; y.neg_(); return s.relu()", ["_add_relu", "neg_"]),
    ],
)
def test_add_relu_fusion(body, left):
    source = f"def forward(x: Tensor, y: Tensor): {body}"
    assert operators(checked(source, "fuse-add-relu", tensor(8), tensor(8, seed=1))) == left


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("torch.matmul(x, w.t()) + b", ["linear"]),
        ("torch.addmm(b, x, w.t())", ["linear"]),
        ("torch.addmm(b, x, w.t(), beta=2)", ["t", "addmm"]),
        ("torch.matmul(x, w.t()) + b.double()", ["linear", "to", "add"]),
        ("torch.matmul(x, w[0].t())", ["select", "t", "matmul"]),
    ],
)
def test_linear_fusion(body, left):
    source = f"""
        def forward(x: Tensor, w: Tensor, b: Tensor):
            w, b = w.float().view(3, 3), b.float().view(3)
            return {body}
    """
    journal = checked(
        source, "constant-propagation,fuse-linear,dce", tensor(2, 3), tensor(3, 3), tensor(3), tolerance=1e-6
    )
    found = operators(journal)
    while found[:2] == ["to", "view"]:
        del found[:2]
    assert found == left
