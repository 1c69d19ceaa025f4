"""Reproducers as PyTorch scripts, run in PyTorch."""

import runpy

import numpy as np
import pytest
import torch
from torch import nn

from inspector.cli.main import main
from inspector.debug.fuzzing.generator import random_source
from inspector.debug.reduction.literals import Literals
from inspector.debug.reduction.script import script_of
from inspector.formats.recording.file import Recording
from inspector.ir.journal import Journal
from inspector.ir.values import tensors_in
from inspector.runtime.running import run
from tests.debug.programs import noise, tensor
from tests.passes.test_properties import results_that_exist
from tests.pipelines import program_of


def executed(text, tmp_path):
    (tmp_path / "script.py").write_text(text)
    # A script switches PyTorch's optimizer off for its whole process.
    with torch.jit.optimized_execution(True):
        return runpy.run_path(str(tmp_path / "script.py"))


@pytest.mark.parametrize("seed", range(30))
def test_a_script_computes_what_the_program_does(seed, tmp_path):
    program = program_of(random_source(seed).replace("torch.rand(", "torch.ones("))
    for arguments, _ in list(results_that_exist(program, seed)):
        program.samples = arguments
        names = executed(script_of(Recording(Journal(program))), tmp_path)
        ours = tensors_in(list(run(program, arguments).last.results))
        for mine, theirs in zip(ours, names["expected"]["values"], strict=False):
            np.testing.assert_allclose(mine.to_numpy(), theirs.numpy(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "value",
    [noise(), noise(3, 2), noise(9, 9), noise(9, 9).strided((4, 3), (1, 9), 2), tensor([np.nan, -np.inf, -0.0])]
    + [tensor([[1, 0]], dtype) for dtype in (bool, np.int8, np.float16, np.complex64)],
)
def test_tensors_are_written_exactly(value, tmp_path):
    literals = Literals({})
    text = f"made = {literals.of(value)}"
    made = executed("\n".join([*literals.imports(), *literals.helpers(), *literals.data(), text]), tmp_path)["made"]
    assert (made.numpy().tobytes(), made.stride()) == (value.array.tobytes(), value.strides)


def test_pytorchs_own_wrong_fold_is_shown_by_its_own_pass(tmp_path):
    model = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16), nn.BatchNorm1d(16, momentum=1.0), nn.ReLU())
    model(torch.randn(8, 16, 16) * torch.arange(1, 17).view(16, 1))
    torch.jit.trace(model.eval(), torch.randn(2, 16, 16)).save(tmp_path / "model.pt")
    command = ["reduce", str(tmp_path / "model.pt"), "--shapes", "2x16x16", "-p", "torch:freeze"]
    assert main([*command, "-o", str(tmp_path / "bug.py")]) == 0
    text = (tmp_path / "bug.py").read_text()
    assert "_jit_pass_fold_frozen_linear_bn" in text and "DATA" not in text and "tanh" not in text
    assert len(text.splitlines()) < 60
    was_on = torch._C._get_graph_executor_optimize()
    with pytest.raises(AssertionError, match="not close"):
        executed(text, tmp_path)
    executed(text.replace("fold_frozen_linear_bn(", "dce("), tmp_path)
    torch._C._set_graph_executor_optimize(was_on)
