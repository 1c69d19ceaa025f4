"""Inlining, constant propagation, pooling, CSE and dce."""

import pytest

from inspector.ir.tensor import Tensor
from tests.pipelines import assert_becomes, checked, journal_of, operators, refusals, tensor


def test_a_call_becomes_its_body():
    source = """
        def double(a: Tensor): return a + a
        def forward(x: Tensor): return double(double(x))
    """
    journal = checked(source, "inline", tensor(2))
    assert operators(journal) == ["add", "add"]
    assert [step.title for step in journal.steps] == ["double", "double"]


def test_constants_fold_and_a_known_branch_stays():
    assert_becomes(
        """
        graph(%x : Tensor):
          %a : int = prim::Constant[value=2]()
          %b : int = aten::mul(%a, %a)
          %c : bool = aten::gt(%b, %a)
          %y : Tensor = prim::If(%c)
            block0():
              %m : Tensor = aten::mul(%x, %b)
              -> (%m)
            block1():
              -> (%x)
          return (%y)
        """,
        "constant-propagation",
        """
        graph(%x : Tensor):
          %b : int = prim::Constant[value=4]()
          %m : Tensor = aten::mul(%x, %b)
          return (%m)
        """,
    )


@pytest.mark.parametrize(
    ("body", "kept", "reason"),
    [
        ("z = torch.zeros(2); z.add_(x); return z * 2", "zeros", "add_ may write"),
        ("return torch.zeros(2)", "zeros", "handed out"),
        ("return x + torch.rand(2)", "rand", "random"),
        ("return x + torch.zeros(3000, 3000)[0, :2]", "zeros", "MB"),
        ("sizes = [1]; sizes.append(2); return x.view(sizes)", "ListConstruct", "append may write"),
    ],
)
def test_what_must_be_made_anew_is_not_folded(body, kept, reason):
    journal = checked(f"def forward(x: Tensor): {body}", "constant-propagation", tensor(2))
    assert kept in operators(journal)
    assert reason in refusals(journal)


def test_a_node_that_would_raise_is_left_to_raise():
    journal = journal_of("def forward(x: Tensor): return x + 1 // 0", "constant-propagation")
    assert "floordiv" in operators(journal)
    assert "cannot be run now" in refusals(journal)


def test_pooling_keeps_apart_what_python_calls_equal():
    source = "def forward(x: Tensor): return x + 1, x + 1.0, x + 1.0, x * 0.0, x * -0.0, x * 0.0, x + True"
    journal = checked(source, "constant-propagation,constant-pooling", tensor(2, dtype="i4"))
    constants = [node.output.constant for node in journal.program.graph.walk() if node.kind == "prim::Constant"]
    assert sorted(map(repr, constants)) == ["-0.0", "0.0", "1", "1.0", "True"]


def test_pooling_tells_tensors_by_dtype_and_bits():
    source = "def forward(x: Tensor): return x + torch.ones(2), x - torch.ones(2), x * torch.ones(2, dtype=torch.int32)"
    graph = checked(source, "constant-propagation,constant-pooling", tensor(2)).program.graph
    assert sum(isinstance(node.outputs[0].constant, Tensor) for node in graph.walk()) == 2


def test_cse_reuses_a_result_from_outside_a_branch():
    source = """
        def forward(x: Tensor, flag: bool):
            y = x.tanh()
            if flag:
                y = y * x.tanh()
            return y + 1
    """
    assert operators(checked(source, "cse", tensor(2), True)).count("tanh") == 1


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("a = x.tanh(); y.mul_(2); return a + x.tanh()", "between the two"),
        ("a = x.tanh(); b = x.tanh(); a.mul_(2); return a + b", "would show in both"),
        ("return x.tanh(), x.tanh()", "memory of its own"),
        ("return torch.rand_like(x) - torch.rand_like(x)", "random"),
    ],
)
def test_cse_declines(body, reason):
    shared = tensor(2)
    journal = checked(f"def forward(x: Tensor, y: Tensor): {body}", "constant-pooling,cse", shared, shared)
    assert [step for step in journal.steps if step.rule == "reuse_earlier"] == []
    assert reason in refusals(journal)


def test_cse_sees_a_write_that_comes_round_the_loop():
    source = """
        def forward(x: Tensor):
            total = x.tanh() * 1
            for _ in range(2):
                total = total + x.tanh()
                x.mul_(2)
            return total
    """
    assert operators(checked(source, "cse", tensor(2))).count("tanh") == 2


def test_cse_keeps_tensors_that_a_loop_rotates_into_the_written_slot():
    source = """
        def forward(x: Tensor):
            a, b, c = x.clone(), x.clone(), x.clone()
            for _ in range(3):
                a.add_(1)
                a, b, c = b, c, a
            return a + b * c
    """
    assert operators(checked(source, "optimize", tensor(2))).count("clone") == 3


@pytest.mark.parametrize(
    "view",
    ["a.flatten()", "a.contiguous()", "a.type_as(x)", "torch.dropout(a, 0.5, False)", "a.chunk(2)[1]", "[x, a][1]"],
)
def test_dce_keeps_a_write_through_a_view(view):
    journal = checked(f"def forward(x: Tensor): a = x + 1; {view}.add_(10); return a", "dce", tensor(2, 2))
    assert "add_" in operators(journal)
    assert "writes to" in refusals(journal)


def test_dce_removes_writes_that_nothing_reads():
    source = "def forward(x: Tensor): a = x + 1; a.t().add_(10); x.relu(); return x"
    assert operators(checked(source, "dce", tensor(2, 2))) == []


def test_dce_removes_a_value_that_only_feeds_itself():
    source = """
        def forward(x: Tensor, n: int):
            idle = x.neg()
            for i in range(n):
                if i > 0:
                    idle = idle.sin()
                    x = x.cos()
            return x
    """
    assert operators(checked(source, "dce", tensor(2), 3)) == ["Loop", "gt", "If", "cos"]


def test_dce_keeps_checks_random_draws_and_unknown_operators():
    journal = journal_of(
        """
        graph(%x : Tensor, %bad : bool):
          %none : NoneType = prim::Constant()
          %a : Tensor = acme::blur(%x)
          %b : Tensor = aten::rand_like(%x, %none, %none, %none, %none, %none)
          %why : str = prim::Constant[value="bad"]()
           = prim::If(%bad)
            block0():
               = prim::RaiseException(%why, %none)
              -> ()
            block1():
              -> ()
          return (%x)
        """,
        "dce",
    )
    assert journal.steps == []


def test_dropout_goes_only_outside_training():
    source = "def forward(x: Tensor, train: bool): return torch.dropout(torch.dropout(x, 0.5, False), 0.5, train)"
    journal = checked(source, "remove-dropout", tensor(8), True)
    assert operators(journal) == ["dropout"]
    assert refusals(journal) == "It may be training."
