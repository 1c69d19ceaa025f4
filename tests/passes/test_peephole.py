import pytest

from tests.pipelines import checked, operators, refusals, tensor

CHECK = "if {}.dim() != 4: raise ValueError('rank')"


def test_the_first_rank_check_stays_and_settles_the_later_ones():
    source = f"""
        def forward(x: Tensor, w: Tensor):
            y = torch.conv2d(x, w)
            {CHECK.format("y")}
            z = torch.conv2d(y.relu(), w)
            {CHECK.format("z")}
            if len(z.size()) < 3: raise ValueError('rank')
            return z
    """
    journal = checked(source, "optimize", tensor(1, 2, 3, 3), tensor(2, 2, 1, 1))
    assert operators(journal) == ["conv2d", "dim", "ne", "If", "RaiseException", "relu", "conv2d"]


def test_the_rank_of_a_convolution_is_not_assumed():
    source = "def forward(x: Tensor, w: Tensor): return torch.conv2d(x, w).dim()"
    assert "dim" in operators(checked(source, "optimize", tensor(2, 3, 3), tensor(2, 2, 1, 1)))


@pytest.mark.parametrize("guard", ["if flag:", "for _ in range(int(flag)):"])
def test_a_check_that_may_not_run_settles_nothing_after_it(guard):
    source = f"""
        def forward(x: Tensor, flag: bool):
            {guard}
                {CHECK.format("x")}
            return x.dim()
    """
    assert operators(checked(source, "peephole", tensor(2), False)).count("dim") == 2


def test_a_rank_that_changes_in_place_is_never_known():
    source = f"""
        def forward(x: Tensor, y: Tensor):
            {CHECK.format("x")}
            y.unsqueeze_(0)
            return x.dim()
    """
    shared = tensor(1, 1, 1, 2)
    assert operators(checked(source, "optimize", shared, shared)).count("dim") == 2


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("return x.t().t() * 2", ["mul"]),
        ("return x.transpose(0, 1).transpose(1, 0) * 2", ["mul"]),
        ("return x.detach().type_as(x.detach()) * 2", ["mul"]),
        ("return x.float().to(torch.float32).neg()", ["to", "neg"]),
        ("return (x.float().neg() * 1).sin()", ["to", "neg", "sin"]),
        ("return (x.long().neg() + 0).sin()", ["to", "neg", "sin"]),
        ("a, b = (x.neg(), x); return [a, b][0]", ["neg"]),
        ("return x.neg() if not (not (x.dim() > 1)) else x", ["dim", "gt", "If", "neg"]),
    ],
)
def test_simplifies(body, left):
    assert operators(checked(f"def forward(x: Tensor): {body}", "optimize", tensor(2, 2))) == left


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return ((x > 0) * 1).sum(0)", "another dtype"),
        ("return (x.neg() * 1).sin()", "another dtype"),
        ("return (x.float() * -0.0 + 0).reciprocal()", "-0.0"),
        ("y = x.float().neg(); z = y * 1; z.add_(1); return y + z", "copy"),
        ("return (x.float().t()[:1] * 1).view(-1).neg()", "gaps"),
        ("return x.unsqueeze(0).transpose(0, 1).transpose(1, 2)", "different axes"),
        ("y = x.detach(); y.t_(); return x + 1", "reshaped"),
    ],
)
def test_declines(body, reason):
    journal = checked(f"def forward(x: Tensor): {body}", "peephole", tensor(2, 2))
    assert {step.rule for step in journal.steps} <= {"fold_known_result"}
    assert reason in refusals(journal)
