"""Both conv-bn folds on real modules, against eager PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn

from inspector.formats.loading import load
from inspector.ir.copying import flatten
from inspector.ir.tensor import Tensor
from inspector.ir.verifier import verify
from tests.pipelines import journal_of, outputs, refusals

pytestmark = pytest.mark.filterwarnings("ignore")


class Pair(nn.Module):
    def __init__(self, conv=None, norm=None):
        super().__init__()
        self.conv, self.norm = conv or nn.Conv2d(4, 4, 1), norm or nn.BatchNorm2d(4)

    def forward(self, x):
        return self.norm(self.conv(x))


class CalledTwice(Pair):
    def forward(self, x):
        return self.norm(self.conv(x)) + self.conv(x)


class WeightRead(Pair):
    def forward(self, x):
        return self.norm(self.conv(x)) + self.conv.weight.sum()


class StatisticsWritten(Pair):
    def forward(self, x):
        mean = self.norm.running_mean
        if mean is not None:
            mean.add_(x.sum() * 0)
        return self.norm(self.conv(x))


class Batched(Pair):
    def forward(self, x):
        return self.norm(self.conv(x.view(-1, 4, 4)))


class Conv2d(nn.Conv2d):
    """It has the name, but does something else."""

    def forward(self, x):
        return self._conv_forward(x, self.weight, self.bias).abs()


def one_dimensional(kind):
    return kind(nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4))


IMAGE = (2, 4, 4, 4)
# The module, its input, and why the module-level fold declines when scripted, if it does.
CASES = {
    "plain": (Pair, IMAGE, None),
    "no bias, not affine": (lambda: Pair(nn.Conv2d(4, 4, 3, bias=False), nn.BatchNorm2d(4, affine=False)), IMAGE, None),
    "3d": (lambda: Pair(nn.Conv3d(4, 4, 1, groups=2), nn.BatchNorm3d(4)), (1, *IMAGE[1:], 2), None),
    "shared class": (lambda: nn.Sequential(Pair(), Pair(), Pair()), IMAGE, None),
    "1d of known rank": (lambda: one_dimensional(Batched), IMAGE, None),
    "1d unbatched": (lambda: one_dimensional(Pair), (4, 4), "unbatched"),
    "called twice": (CalledTwice, IMAGE, "elsewhere"),
    "weight read": (WeightRead, IMAGE, "elsewhere"),
    "statistics written": (StatisticsWritten, IMAGE, "may change"),
    "no statistics": (lambda: Pair(norm=nn.BatchNorm2d(4, track_running_stats=False)), IMAGE, "each batch"),
    "lookalike": (lambda: Pair(Conv2d(4, 4, 1)), IMAGE, ""),
}


def saved(make, sizes, capture, path):
    torch.manual_seed(0)
    model, x = make().eval(), torch.randn(sizes)
    for name, held in model.state_dict().items():
        if "norm" in name and held.is_floating_point():
            held.uniform_(0.5, 2)
    if capture == "export":
        torch.export.save(torch.export.export(model, (x,)), path)
    else:
        (torch.jit.script(model) if capture == "script" else torch.jit.trace(model, x)).save(str(path))
    return load(path), Tensor.of(x.numpy().copy()), model(x).detach().numpy()


def batch_norms(program):
    return sum(node.kind == "aten::batch_norm" for node in flatten(program).program.graph.walk())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("capture", "passes"),
    [
        ("script", "fold-conv-bn"),
        ("trace", "fold-conv-bn"),
        ("script", "freeze"),
        ("trace", "mobile"),
        ("export", "freeze"),
    ],
)
def test_results_stay_and_norms_go(case, capture, passes, tmp_path):
    make, sizes, refusal = CASES[case]
    program, x, want = saved(make, sizes, capture, tmp_path / "model.pt2")
    journal = journal_of(program, passes)
    assert verify(program) is None
    np.testing.assert_allclose(outputs(program, [x])["output_0"], want, atol=1e-5)
    if refusal is None:
        assert batch_norms(program) == 0
    elif (capture, passes) == ("script", "fold-conv-bn"):
        assert batch_norms(program) > 0
        assert refusal in refusals(journal)


def test_folded_weights_are_pytorchs_bit_for_bit(tmp_path):
    program, _, _ = saved(Pair, IMAGE, "script", tmp_path / "model.pt")
    (step,) = (step for step in journal_of(program, "freeze").steps if step.tensors)
    frozen = torch.jit.freeze(torch.jit.load(str(tmp_path / "model.pt")))
    _, *theirs = list(frozen.graph.findNode("aten::conv2d").inputs())[:3]
    for change, value in zip(step.tensors, theirs, strict=True):
        np.testing.assert_array_equal(change.after.array, value.toIValue().detach().numpy())


def test_one_conv_in_front_of_two_norms_is_declined(tmp_path):
    program, _, _ = saved(lambda: nn.Sequential(Pair(), Pair()), IMAGE, "script", tmp_path / "model.pt")
    program.root.slots["1"].slots["conv"] = program.root.slots["0"].slots["conv"]
    assert "different batch norms" in refusals(journal_of(program, "fold-conv-bn"))
    assert batch_norms(program) == 2
