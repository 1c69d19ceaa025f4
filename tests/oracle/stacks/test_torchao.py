import copy

import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from torch import fx
from torch.testing._internal.two_tensor import TwoTensor
from torchao import quantization as ao
from torchao.quantization.granularity import PerGroup
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import inspector
from inspector.cli.main import main
from tests.oracle.stacks.models import convnet, mlp, ratio, steps

CONFIGS = {
    "int8": ao.Int8WeightOnlyConfig(),
    "int8 by group": ao.Int8WeightOnlyConfig(granularity=PerGroup(32)),
    "int8 activations": ao.Int8DynamicActivationInt8WeightConfig(),
    "int4 by channel": ao.IntxWeightOnlyConfig(weight_dtype=torch.int4),
    "int4 and activations": ao.Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int4, weight_granularity=PerGroup(32)
    ),
}


def prepare(module, **settings):
    return prepare_pt2e(module, XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**settings)))


def calibrate(module):
    for seed in range(3):
        module(torch.randn(4, 3, 8, 8, generator=torch.Generator().manual_seed(seed)))
    return module


@pytest.mark.parametrize(
    "settings", [{"is_per_channel": True}, {}, {"is_per_channel": True, "is_dynamic": True}], ids=str
)
def test_pt2e_in_one_pass(settings):
    def quantize(module: fx.GraphModule):
        return convert_pt2e(calibrate(prepare(module, **settings)))

    (model, inputs), before = convnet(), quantize_pt2e.prepare
    truth = ratio(model(*inputs), quantize(torch.export.export(model, inputs).module())(*inputs))
    timeline = inspector.load(torch.export.export(model, inputs), inputs).run(quantize)
    report = timeline.check()
    assert report.verdict == "lossy" and abs(report.snr - truth) < 0.5, str(report)
    assert len(steps(timeline, "batch_norm")) == 2 and quantize_pt2e.prepare is before
    observers = steps(timeline, "Inserted observe")
    assert len(observers) == len(steps(timeline, "Replaced observe by")) > 1
    assert settings.get("is_dynamic") or len(steps(timeline, "now has min")) == len(observers)


def test_pt2e_a_phase_at_a_time_and_without_torch_afterwards(capsys):
    model, inputs = convnet()
    recorder = inspector.Recorder(torch.export.export(model, inputs).module(), inputs)
    recorder.apply(prepare, is_per_channel=True)
    recorder.apply(calibrate)
    assert recorder.timeline.check().verdict == "same"
    layers = {step.title for step in steps(recorder.timeline, "numbers from")}
    assert layers == {"observe · first.0", "observe · second.0", "observe · head"}
    quantized = recorder.apply(convert_pt2e)
    recorder.timeline.save("a.recording")
    assert main(["run", "a.recording", "-o", "out.npz"]) == 0
    assert ratio(quantized(*inputs), torch.tensor(np.load("out.npz")["output_0"])) > 45


@pytest.mark.parametrize("name", CONFIGS)
def test_quantizing_in_place_is_a_layer_a_step(name):
    model, inputs = mlp()
    expected, recorder = model(*inputs), inspector.Recorder(model, inputs)
    recorder.apply(ao.quantize_, CONFIGS[name])
    assert [step.title.split(" · ")[-1] for step in steps(recorder.timeline)] == ["0", "1", "3", "weights"]
    report = recorder.timeline.check()
    assert report.verdict == "lossy" and abs(report.snr - ratio(expected, model(*inputs))) < 0.5, str(report)


def test_a_layer_with_the_wrong_scales_is_blamed():
    def spoil(model):
        ao.quantize_(model, CONFIGS["int4 by channel"])
        model[1].weight.scale.mul_(2)

    recorder = inspector.Recorder(*mlp())
    recorder.apply(spoil)
    report = recorder.timeline.check()
    assert (report.verdict, list(report.modules)) == ("different", ["1"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", CONFIGS)
def test_an_exported_file_runs_on_our_kernels(name, dtype):
    model, inputs = mlp(dtype)
    exact = copy.deepcopy(model)(*inputs).float()
    ao.quantize_(model, CONFIGS[name])
    torch.export.save(torch.export.export(model, inputs), "a.pt2")
    assert main(["run", "a.pt2", "-o", "out.npz"]) == 0
    theirs, ours = model(*inputs).float(), torch.tensor(np.load("out.npz")["output_0"])
    assert ratio(theirs, ours) > (100 if dtype is torch.float32 else min(ratio(exact, theirs), 35))


def test_a_quantized_model_is_captured():
    model, inputs = mlp()
    ao.quantize_(model, CONFIGS["int4 and activations"])
    assert inspector.check(model, inputs).verdict == "same"


def test_an_unknown_subclass_is_named(capsys):
    model, inputs = mlp()
    model[0].weight = torch.nn.Parameter(TwoTensor(model[0].weight.data, model[0].weight.data.clone()))
    torch.export.save(torch.export.export(model, inputs), "a.pt2")
    assert main(["run", "a.pt2"]) == 2 and "TwoTensor" in capsys.readouterr().err


def test_the_layers_to_keep_in_float_are_those_that_quantize_takes():
    model, inputs = mlp()
    model[1].weight.data[:, 0] *= 60
    inputs[0].mul_(0.2)
    model[0].weight.data[0], model[0].bias.data[0] = 0, 0
    expected, twin, recorder = model(*inputs), copy.deepcopy(model), inspector.Recorder(model, inputs)
    recorder.apply(ao.quantize_, CONFIGS["int4 by channel"])
    found = recorder.timeline.keep_float(15)
    assert found.layers == ("1",) and found.snr_before < 15
    for way in ("quantize_(model, config, found.filter_fn)", found.usage):
        names = {"model": copy.deepcopy(twin), "config": CONFIGS["int4 by channel"], "found": found}
        exec(way, {**names, "quantize_": ao.quantize_, "nn": torch.nn})
        assert ratio(expected, names["model"](*inputs)) == pytest.approx(found.snr, abs=0.1)


def test_the_layers_to_keep_in_float_are_those_that_pt2e_takes():
    def quantize(module: fx.GraphModule, usage=""):
        quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config())
        exec(usage, {"quantizer": quantizer})
        return convert_pt2e(calibrate(prepare_pt2e(module, quantizer)))

    model, inputs = convnet()
    model.head.weight.data[:, 0], model.second[1].bias.data[0] = 30, -100
    found = inspector.load(torch.export.export(model, inputs), inputs).run(quantize).keep_float(30)
    assert found.layers == ("head",) and found.snr_before < 25
    again = quantize(torch.export.export(model, inputs).module(), found.usage)
    assert ratio(model(*inputs), again(*inputs)) == pytest.approx(found.snr, abs=1)
