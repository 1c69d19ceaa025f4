"""Logs that PyTorch really writes, with the settings that docs/pytorch.md gives."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import inspector
from tests.oracle.bridge.models import operators, passes_with_steps

MANUAL = (Path(__file__).parents[3] / "docs" / "pytorch.md").read_text()
FUNCTION = """
@torch.jit.script
def f(x):
    return torch.relu(x) * 1 + torch.relu(x)
for _ in range(3):
    print("noise", f(torch.ones(3)), file=sys.stderr)
"""
MODULE = "torch.jit.freeze(torch.jit.script(nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2)).eval()))"


def logged(goal, code, folder):
    setting = re.search(rf"\| {goal}[^|]* \| `(.*?)`", MANUAL)[1]
    (script := folder / "script.py").write_text(f"import sys, torch\nfrom torch import nn\n{code}")
    with (path := folder / "jit.log").open("w") as log:
        subprocess.run(
            [sys.executable, script], stderr=log, env=os.environ | {"PYTORCH_JIT_LOG_LEVEL": setting}, check=True
        )
    return path


@pytest.mark.parametrize("kept", [1, 0.6])
def test_the_executors_passes_are_a_timeline(tmp_path, kept):
    text = (path := logged("Each pass of the executor", FUNCTION, tmp_path)).read_text()
    path.write_text(text[: int(len(text) * kept)])
    timeline = inspector.load(path, torch.randn(3))
    assert len(timeline._journal.passes) > 10 and passes_with_steps(timeline)
    assert operators(timeline).count("relu") == 1 and timeline.check().verdict == "same"


def test_freezing_is_a_timeline(tmp_path):
    timeline = inspector.load(logged("Freezing", MODULE, tmp_path))
    assert operators(timeline) == ["conv2d"] and len(passes_with_steps(timeline)) > 1
