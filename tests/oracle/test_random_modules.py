"""Random stateful modules: eager PyTorch beside our run of the saved file, before and after each pipeline."""

import importlib.util
import os
import random
import sys
import textwrap

import numpy as np
import pytest
import torch

from inspector.debug.fuzzing.generator import random_source
from inspector.formats.loading import load
from inspector.ir.tensor import Tensor
from tests.pipelines import journal_of, outputs

CALLS = 3
MODULE = """
class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("first", torch.randn(4, 4))
        self.register_buffer("second", torch.randn(4, 4))
        self.view_of_first = self.first.t()
        self.count = 0

    def forward(self, x: torch.Tensor, flag: bool, n: int):
"""
OPERANDS = ["x", "x + 1", "self.first", "self.second", "self.view_of_first", "self.second * self.count"]
UPDATES = ["self.count += 1", "self.second = x * 0.5", "self.second = self.first", "pass", "pass"]


def random_module(seed, folder):
    draw = random.Random(seed)
    a, b = draw.choices(OPERANDS, k=2)
    body = f"results = forward({a}, {b}, flag, n)\n{draw.choice(UPDATES)}\nreturn results\n"
    # Our random numbers are not PyTorch's.
    source = random_source(seed).replace("torch.rand(", "torch.ones(") + MODULE + textwrap.indent(body, " " * 8)
    path = folder / f"random_module_{seed}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    torch.manual_seed(seed)
    return module.Stateful().eval()


def last_call(module, x, flag, trips):
    with torch.jit.optimized_execution(False):
        results = [module(x.clone(), flag, trips) for _ in range(CALLS)][-1]
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(int(os.environ.get("INSPECTOR_PROGRAMS", 60))))
def test_every_pipeline_gives_eager_results(seed, tmp_path):
    model, x, flag, trips = random_module(seed, tmp_path), torch.randn(4, 4), seed % 2 == 0, seed % 3
    torch.jit.script(model).save(str(tmp_path / "model.pt"))
    try:
        want, saved = (last_call(each, x, flag, trips) for each in (model, torch.jit.load(str(tmp_path / "model.pt"))))
    except RuntimeError as error:
        pytest.skip(f"PyTorch raises: {error}")
    if not all(torch.allclose(a, b, equal_nan=True) for a, b in zip(want, saved, strict=True)):
        pytest.skip("scripting itself lost a write, so the file is another program")
    for passes in ("inline", "freeze", "mobile,remove-mutation,optimize"):
        program = journal_of(load(tmp_path / "model.pt"), passes).program
        got = outputs(program, [Tensor.of(x.numpy().copy()), flag, trips], CALLS)
        for index, tensor in enumerate(want):
            tolerance = 1e-4 * float(tensor.nan_to_num(0, 0, 0).abs().max())
            np.testing.assert_allclose(got[f"output_{index}"], tensor.numpy(), atol=tolerance, err_msg=passes)
