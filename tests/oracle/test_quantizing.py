"""The quantizing pipelines give what PyTorch's graph-mode quantization gives."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn
from torch.ao import quantization

from inspector.formats.loading import load
from inspector.ir.tensor import Tensor
from inspector.runtime.running import RunSettings, run
from tests.pipelines import journal_of

pytestmark = pytest.mark.filterwarnings("ignore")


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.stem_norm = nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16)
        self.body, self.body_norm = nn.Conv2d(16, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16)
        self.relu, self.pool, self.head = nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Linear(16, 10)

    def forward(self, x):
        x = self.relu(self.stem_norm(self.stem(x)))
        y = self.body_norm(self.body(x))
        y += x
        return self.head(torch.flatten(self.pool(self.relu(y)), 1))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Conv2d(3, 4, 3), nn.Conv2d(3, 4, 3)
        self.gate, self.swish = nn.Conv2d(8, 8, 1, groups=2), nn.Hardswish()

    def forward(self, x):
        both = torch.cat([self.left(x), self.right(x)], 1)
        return self.swish(both * torch.sigmoid(self.gate(both)))


def plain():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 5))


def sequence():
    return nn.Sequential(nn.Conv1d(3, 8, 3, stride=2), nn.ReLU(), nn.Conv1d(8, 4, 2, dilation=2))


def upsampling():
    layers = nn.LeakyReLU(0.1), nn.Upsample(scale_factor=2), nn.GroupNorm(2, 8), nn.ConvTranspose2d(8, 4, 2, stride=2)
    return nn.Sequential(nn.Conv2d(3, 8, 3), *layers)


def perceptron():
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 4, bias=False))


IMAGES = (4, 3, 8, 8)
MODELS = {plain: IMAGES, Residual: IMAGES, Gated: IMAGES, sequence: (2, 3, 17), perceptron: (6, 8)}


@pytest.fixture(params=["fbgemm", "qnnpack"])
def engine(request):
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, request.param
    yield request.param
    torch.backends.quantized.engine = before


def built(make):
    torch.manual_seed(0)
    model = make().eval()
    for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm2d)):
        norm.running_mean.normal_(0, 0.2)
        norm.running_var.uniform_(0.5, 2)
    return model, torch.randn(MODELS.get(make, IMAGES))


def saved(model, x, form, folder):
    if form == "export":
        torch.export.save(torch.export.export(model, (x,)), path := folder / "model.pt2")
    elif form == "core":
        torch.export.save(torch.export.export(model, (x,)).run_decompositions(), path := folder / "model.pt2")
    else:
        module = torch.jit.trace(model, x) if form == "trace" else torch.jit.script(model)
        (torch.jit.freeze(module) if form == "frozen" else module).save(str(path := folder / "model.pt"))
    return load(path)


def quantized_by_us(program, pipeline, x, engine):
    inputs, settings = [Tensor.of(x.numpy().copy())], RunSettings(engine=engine)
    journal_of(program, pipeline, inputs=lambda: inputs, settings=settings)
    (result,) = run(program, inputs, settings).last.results
    return result.to_numpy(), kernels(node.kind for node in program.graph.walk())


def kernels(kinds):
    return Counter(kind for kind in kinds if kind.startswith("quantized::") or "quantize" in kind)


def kernels_of(module):
    return kernels(node.kind() for node in module.inlined_graph.nodes())


@pytest.mark.parametrize("form", ["script", "trace", "frozen", "export", "core"])
@pytest.mark.parametrize("make", MODELS)
def test_static(make, form, engine, tmp_path):
    check_static(make, form, engine, tmp_path, "quantize-static", quantization.default_qconfig)


@pytest.mark.parametrize("make", MODELS)
def test_static_per_channel(make, engine, tmp_path):
    qconfig = quantization.default_per_channel_qconfig
    check_static(make, "script", engine, tmp_path, "quantize-static-per-channel", qconfig)


@pytest.mark.parametrize("form", ["script", "trace", "export", "core"])
@pytest.mark.parametrize("pipeline", ["quantize-static", "quantize-static-per-channel"])
def test_a_model_that_pytorch_cannot_quantize_stays_near_eager(pipeline, form, engine, tmp_path):
    """Scripted, PyTorch's quantized module raises; traced, it is off by as much as the results are large."""
    model, x = built(upsampling)
    found, used = quantized_by_us(saved(model, x, form, tmp_path), pipeline, x, engine)
    wanted = model(x).detach().numpy()
    assert used["quantized::conv2d"] == used["quantized::conv_transpose2d"] == 1
    np.testing.assert_allclose(found, wanted, rtol=0, atol=0.05 * np.abs(wanted).max())


def check_static(make, form, engine, folder, pipeline, qconfig):
    model, x = built(make)
    theirs = quantization.quantize_jit(torch.jit.script(model), {"": qconfig}, lambda module, x: module(x), [x])
    found, used = quantized_by_us(saved(model, x, form, folder), pipeline, x, engine)
    wanted = theirs(x).numpy()
    if not (form == "core" and make is Gated):  # There hardswish is decomposed into float arithmetic.
        assert used == kernels_of(theirs)
    # The calibration runs differ in their last bits, so a scale may too, and then a near tie falls the other way.
    step = (max(wanted.max(), 0) - min(wanted.min(), 0)) / 127
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1.5 * step)
    # In Core ATen the pooling is a `mean`, so the two sides run different quantized kernels.
    if used == kernels_of(theirs) and not (form == "core" and make is Residual):
        assert np.mean(np.abs(found - wanted) < step / 100) > 0.97


@pytest.mark.parametrize("form", ["script", "trace", "export", "core"])
@pytest.mark.parametrize("make", [perceptron, Residual])
@pytest.mark.parametrize("pipeline", ["quantize-dynamic", "quantize-fp16"])
def test_without_calibration(pipeline, make, form, engine, tmp_path):
    if (pipeline, engine) == ("quantize-fp16", "qnnpack"):
        pytest.skip("PyTorch's qnnpack has no float16 kernels")
    is_half = pipeline == "quantize-fp16"
    qconfig = quantization.float16_dynamic_qconfig if is_half else quantization.default_dynamic_qconfig
    model, x = built(make)
    theirs = quantization.quantize_dynamic_jit(torch.jit.script(model), {"": qconfig})
    found, used = quantized_by_us(saved(model, x, form, tmp_path), pipeline, x, engine)
    assert used == kernels_of(theirs)
    np.testing.assert_allclose(found, theirs(x).numpy(), rtol=0, atol=1e-5)
