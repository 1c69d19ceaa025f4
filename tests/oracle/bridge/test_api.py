"""Live models, the eager stage and the recorder."""

import enum
import subprocess
import sys
import zipfile

import pytest
import torch
from torch import fx, nn
from torch.fx.experimental.optimization import fuse
from torch.fx.passes.infra.pass_base import PassResult
from torch.fx.passes.infra.pass_manager import PassManager, this_before_that_pass_constraint

import inspector
from tests.oracle.bridge.models import Block, Gate, operators, passes_with_steps, picture, trained

FORMS = {
    "module": lambda model, x: model,
    "scripted": lambda model, x: torch.jit.script(model),
    "traced": torch.jit.trace,
    "fx": lambda model, x: fx.symbolic_trace(model),
    "exported": lambda model, x: torch.export.export(model, (x,)),
    "unlifted": lambda model, x: torch.export.export(model, (x,)).module(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_model_is_frozen_and_checked(form):
    x = picture()
    timeline = inspector.load(FORMS[form](trained(Block()), x), x).run("freeze")
    assert "batch_norm" not in operators(timeline)
    report = timeline.check()
    assert report.verdict == "same"
    assert ("agrees with eager" in str(report)) == (form in ("module", "fx", "unlifted"))


def test_inputs_may_be_named_and_defaults_are_filled_in():
    assert "trips: 2" in str(inspector.check(Gate(), {"x": torch.randn(2, 4)}))
    with pytest.raises(inspector.InspectorError, match=r"takes \(x, trips\), but the inputs are \(y=_\)"):
        inspector.load(Gate(), {"y": torch.randn(2, 4)})


class Mode(enum.Enum):
    PLAIN = 1


class Offset:
    def __init__(self, amount: int):
        self.amount = amount

    def twice(self) -> int:
        return self.amount * 2


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.mode, self.offset = nn.Linear(2, 2), Mode.PLAIN, Offset(3)

    def forward(self, x):
        later = torch.jit.fork(self.layer, x)
        return torch.jit.wait(later) + self.offset.twice() + self.mode.value


def test_forks_enums_and_script_classes_are_read():
    assert "agrees with eager" in str(inspector.check(Odd(), torch.randn(2), capture="script"))


def test_a_model_that_cannot_be_scripted_is_exported():
    def apply(x, *rest):
        return sum(rest, x)

    text = str(inspector.check(apply, (torch.ones(2), torch.ones(2))))
    assert "torch.jit.script failed" in text and "Captured with torch.export" in text and "agrees with eager" in text


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.count = 0

    def forward(self, x):
        self.count += 1
        return x * self.count


def test_a_capture_that_changes_the_result_is_blamed_even_in_its_recording(tmp_path):
    model, x = Counting(), torch.ones(2)
    assert inspector.check(model, x, capture="script", calls=2).verdict == "same"
    timeline = inspector.load(model, x, capture="trace", calls=2).run("freeze")
    timeline.save(tmp_path / "saved")
    for report in (timeline.check(), inspector.check(tmp_path / "saved")):
        assert (report.verdict, report.step, report.pass_name) == ("different", 1, "capture")
        assert "torch.jit.trace changed" in report.reason and "of call 2" in report.reason
    assert model.count == 0


def test_a_model_in_training_keeps_its_state_and_its_randomness_is_not_compared():
    model = Block()
    assert "random numbers" in str(inspector.check(model, picture(), ()))
    inspector.load(fx.symbolic_trace(model), picture())
    assert model.norm.num_batches_tracked == 0 and not model.norm.running_mean.any()


def test_the_recorder_takes_a_stage_after_each_function_and_keeps_the_earlier_weights():
    def spoil(module):
        module.head.weight.data.mul_(2)

    recorder = inspector.Recorder(torch.jit.script(trained(Block())), picture())
    recorder.apply(torch._C._jit_pass_inline)
    recorder.apply(torch._C._jit_pass_lint)
    recorder.apply(spoil)
    frozen = recorder.apply(torch.jit.freeze, optimize_numerics=False)
    assert frozen is recorder.model
    assert passes_with_steps(recorder.timeline) == ["torch:inline", "spoil", "freeze"]
    assert recorder.timeline.check().pass_name == "spoil"


def test_the_recorder_follows_a_pass_manager_in_its_own_order():
    def fusing(module):
        return PassResult(fuse(module), True)

    def drop_residual(module):
        (add,) = (node for node in module.graph.nodes if node.name == "add")
        add.replace_all_uses_with(add.args[0])
        return PassResult(module, True)

    manager = PassManager([drop_residual, fusing], [this_before_that_pass_constraint(fusing, drop_residual)])
    recorder = inspector.Recorder(fx.symbolic_trace(trained(Block())), picture())
    recorder.apply(manager)
    assert passes_with_steps(recorder.timeline) == ["fusing", "drop_residual"]
    assert recorder.timeline.check().pass_name == "drop_residual"
    assert manager.passes == [drop_residual, fusing]


def test_the_recorder_follows_pytorchs_own_quantization():
    from torch.ao import quantization

    recorder = inspector.Recorder(torch.jit.script(nn.Sequential(nn.Linear(16, 16)).eval()), torch.randn(4, 16))
    recorder.apply(quantization.quantize_dynamic_jit, {"": quantization.default_dynamic_qconfig})
    assert operators(recorder.timeline) == ["linear_dynamic"] and recorder.timeline.check().verdict == "lossy"


def test_unchanged_weights_are_stored_once_and_the_recording_opens_without_torch(tmp_path):
    model, path = trained(Block()), tmp_path / "frozen.recording"
    model.head = nn.Linear(3, 1000)
    inspector.load(model, picture()).run("torch:freeze").save(path)
    sizes = [entry.file_size for entry in zipfile.ZipFile(path).infolist() if entry.filename.startswith("storages/")]
    assert sizes.count(model.head.weight.nbytes) == 1
    script = "import sys, inspector; sys.modules['torch'] = None; print(inspector.check(sys.argv[1]).verdict)"
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True).stdout == "same\n"
