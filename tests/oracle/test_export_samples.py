"""Sample inputs that cannot be read never refuse a program."""

import pytest
import torch
from torch import nn

from inspector.formats.loading import load


def saved(path, model, x):
    torch.export.save(torch.export.export(model, (x,)), path / "a.pt2")
    return load(path / "a.pt2")


@pytest.mark.parametrize("mark", ["mark_dynamic", "maybe_mark_dynamic", "mark_static"])
def test_a_marked_sample_is_read(tmp_path, mark):
    x = torch.randn(3, 2)
    getattr(torch._dynamo, mark)(x, 0)
    assert saved(tmp_path, nn.ReLU(), x).samples[0].array.tolist() == x.tolist()


@pytest.mark.parametrize(
    "mode", [lambda: torch.device("meta"), lambda: torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)]
)
def test_a_sample_without_data_is_left_out(tmp_path, mode):
    with mode():
        model, x = nn.Linear(6, 2), torch.randn(4, 6)
    program = saved(tmp_path, model, x)
    assert program.samples is None and "aten::linear" in [node.kind for node in program.graph.walk()]
