"""Models saved by PyTorch in every way open here and give what the eager model gives."""

import copy
import enum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import Tensor, nn
from torch.ao import quantization

from inspector.formats.loading import load
from inspector.ir import tensor as ours
from inspector.runtime.running import RunSettings, leaves, run
from tests.pipelines import journal_of

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def fbgemm():
    engine, torch.backends.quantized.engine = torch.backends.quantized.engine, "fbgemm"
    yield
    torch.backends.quantized.engine = engine


def to_ours(value):
    if isinstance(value, Tensor):
        return ours.Tensor.of(value.detach().numpy().copy())
    return type(value)(map(to_ours, value)) if isinstance(value, list | tuple) else value


def assert_same_as_eager(program, eager, arguments, calls=1, tolerance=1e-4):
    assert not [notice for notice in program.notices if "not an operator" in notice]
    found = leaves(run(program, to_ours(arguments), RunSettings(calls=calls)).last.results)
    with torch.no_grad():
        wanted = leaves([eager(*copy.deepcopy(arguments)) for _ in range(calls)][-1])
    assert len(found) == len(wanted)
    for index, (result, expected) in enumerate(zip(found, wanted, strict=True)):
        if isinstance(expected, Tensor):
            np.testing.assert_allclose(
                result.to_numpy(), expected.numpy(), tolerance, tolerance, True, index, strict=True
            )
        else:
            assert result == (pytest.approx(expected, tolerance) if isinstance(expected, float) else expected), index


def saved(module, tmp_path, **options):
    module.save(str(tmp_path / "model.pt"))
    return load(tmp_path / "model.pt", **options)


@torch.jit.interface
class Stage(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Mode(enum.Enum):
    ADD = "add"
    MULTIPLY = "multiply"


class Box(NamedTuple):
    corner: Tensor
    size: int


class Containers(nn.Module):
    head: Stage

    def __init__(self):
        super().__init__()
        self.head = nn.Tanh()
        self.stages = nn.ModuleList([nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), nn.Sigmoid()])
        self.named = nn.ModuleDict({"lambda": nn.Linear(4, 4), "in": nn.ReLU(), "from": nn.Tanh(), "a-b": nn.ELU()})
        self.scales = nn.ParameterList([nn.Parameter(torch.randn(4)) for _ in range(2)])

    def forward(self, x):
        for index in range(3):
            stage: Stage = self.stages[3 - index]
            x = stage.forward(x)
        named: Stage = self.named["in" if x.sum() > 0 else "lambda"]
        for module in self.named.values():
            x = x + module(x)
        for scale in self.scales:
            x = x * scale
        return self.head.forward(named.forward(x))


class Stateful(nn.Module):
    history: list[Tensor]
    last: Tensor | None
    table: dict[str, Tensor]

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))
        self.history, self.last, self.calls = [], None, 0
        self.table = {"größe": torch.ones(4)}
        self.mode, self.box, self.where = Mode.MULTIPLY, Box(torch.randn(4), 3), torch.device("cpu")

    def forward(self, x):
        self.calls += 1
        self.total += x[0]
        self.history.append(x * self.calls)
        last = self.last
        self.last = x + 1
        if last is not None:
            x = x * last if self.mode == Mode.MULTIPLY else x + last
        return {"x": x.to(self.where) + self.table["größe"], "all": torch.cat(self.history)}, self.total, self.box

    @torch.jit.export
    def halve(self, x, times: int = 1):
        return x / 2**times


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.arange(4.0)

    @torch.jit.export
    def __getstate__(self):
        return self.weight * 2, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, bool]):
        self.weight = state[0] / 2
        self.training = state[1]

    def forward(self, x):
        return x * self.weight


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(4, 3, batch_first=True)

    def forward(self, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, torch.tensor([3, 2]), batch_first=True)
        return nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], batch_first=True)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList([nn.Conv2d(3, 5, 3, stride=stride) for stride in (1, 2)])

    def forward(self, images):
        found: list[dict[str, Tensor]] = []
        for head in self.heads:
            for boxes in head(images).flatten(2).transpose(1, 2):
                scores = boxes[..., 4].sigmoid()
                keep = torch.where(scores > 0.5)[0]
                if keep.numel() == 0:
                    continue
                boxes[:, 2:4] += boxes[:, :2]
                found.append({"boxes": boxes[keep, :4].clamp(min=0), "scores": scores[keep].sort(descending=True)[0]})
        return found


class Forked(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        future = torch.jit.fork(self.left, x)
        return self.right(x) + torch.jit.wait(future)


class Autocast(nn.Module):
    def forward(self, x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            y = torch.mm(x, x.t())
        with torch.no_grad(), torch.autograd.profiler.record_function("widen"):
            wide = y.float()
        return wide + 1


class Padded(nn.Module):
    """The fused encoder drops the padding at the ends of its sequences, and returns zeros there."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)

    def forward(self, x):
        is_padding = torch.arange(5) >= torch.tensor([[4], [2]])
        at_the_end = self.encoder(x, src_key_padding_mask=is_padding)
        return at_the_end, self.encoder(x, src_key_padding_mask=is_padding.flip(1))


def double_input(module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0] * 2


def add_input(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + inputs[0]


def hooked():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    for module in (model, model[0]):
        module.register_forward_pre_hook(double_input)
        module.register_forward_hook(add_input)
    return model


def convolutions():
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(4), nn.PReLU(), nn.MaxPool2d(2)),
        *(nn.ConvTranspose2d(4, 4, 2, 2), nn.InstanceNorm2d(4), nn.Upsample(scale_factor=2), nn.Dropout2d()),
        *(nn.PixelShuffle(2), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4, 2), nn.Softmax(1)),
    )


MODELS = {
    "convolutions": (convolutions, [(2, 3, 8, 8)]),
    "lstm": (lambda: nn.LSTM(4, 3, 2, bidirectional=True), [(5, 2, 4)]),
    "gru": (lambda: nn.GRU(4, 3), [(5, 2, 4)]),
    "rnn": (lambda: nn.RNN(4, 3), [(5, 4)]),
    "cell": (lambda: nn.LSTMCell(4, 3), [(2, 4)]),
    "attention": (lambda: nn.MultiheadAttention(8, 2), [(3, 2, 8)] * 3),
    "transformer": (lambda: nn.Transformer(8, 2, 1, 1, 16), [(3, 2, 8), (4, 2, 8)]),
    "encoder": (lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), [(2, 3, 8)]),
    "forked": (Forked, [(2, 4)]),
}
ONLY_SCRIPTED = {
    "containers": (Containers, [(2, 4)]),
    "stateful": (Stateful, [(2, 4)]),
    "restored": (Restored, [(2, 4)]),
    "packed": (Packed, [(2, 3, 4)]),
    "detector": (Detector, [(2, 3, 6, 6)]),
    "autocast": (Autocast, [(2, 4)]),
    "hooked": (hooked, [(2, 4)]),
    "padded": (Padded, [(2, 5, 8)]),
}


def built(make, shapes):
    torch.manual_seed(0)
    return make().eval(), [torch.randn(shape) for shape in shapes]


@pytest.mark.parametrize("name", [*MODELS, *ONLY_SCRIPTED])
def test_scripted(name, tmp_path):
    model, inputs = built(*(MODELS | ONLY_SCRIPTED)[name])
    program = saved(torch.jit.script(model), tmp_path)
    defaults = [program.graph.defaults[argument.base_name] for argument in program.arguments[len(inputs) :]]
    assert_same_as_eager(program, model, inputs + defaults, calls=2)


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_traced(name, freeze, tmp_path):
    model, inputs = built(*MODELS[name])
    traced = torch.jit.trace(model, tuple(inputs), check_trace=False)
    program = saved(torch.jit.freeze(traced) if freeze else traced, tmp_path)
    assert_same_as_eager(program, model, inputs)


@pytest.mark.parametrize("name", ["convolutions", "stateful", "encoder", "detector", "forked", "padded", "autocast"])
def test_scripted_and_frozen(name, tmp_path):
    model, inputs = built(*(MODELS | ONLY_SCRIPTED)[name])
    program = saved(torch.jit.freeze(torch.jit.script(copy.deepcopy(model))), tmp_path)
    defaults = [program.graph.defaults[argument.base_name] for argument in program.arguments[len(inputs) :]]
    assert_same_as_eager(program, model, inputs + defaults, calls=2)


@pytest.mark.parametrize("name", ["attention", "transformer", "encoder", "padded", "packed", "detector"])
def test_scripted_and_frozen_here(name, tmp_path):
    model, inputs = built(*(MODELS | ONLY_SCRIPTED)[name])
    program = saved(torch.jit.script(model), tmp_path)
    defaults = [program.graph.defaults[argument.base_name] for argument in program.arguments[len(inputs) :]]
    assert_same_as_eager(journal_of(program, "freeze").program, model, inputs + defaults)


def test_lite_interpreter_file(tmp_path):
    model, inputs = built(*MODELS["convolutions"])
    torch.jit.script(model)._save_for_lite_interpreter(str(tmp_path / "model.ptl"))
    assert_same_as_eager(load(tmp_path / "model.ptl"), model, inputs)


def test_another_method(tmp_path):
    model, inputs = built(*ONLY_SCRIPTED["stateful"])
    assert_same_as_eager(saved(torch.jit.script(model), tmp_path, entry="halve"), model.halve, [*inputs, 2])


@pytest.mark.parametrize("save", [torch.jit.script, lambda model: torch.jit.trace(model, torch.ones(2, 4))])
def test_nodes_lead_to_the_lines_that_the_user_wrote(save, tmp_path):
    program = saved(save(Forked()), tmp_path)
    source = next(node for node in program.graph.walk() if node.kind == "aten::add").origin.source
    assert source.file == __file__
    line = Path(__file__).read_text(encoding="utf-8").split("\n")[source.line - 1]
    assert line.strip() == "return self.right(x) + torch.jit.wait(future)"
    if save is torch.jit.script:
        assert program.sources[__file__].split("\n")[source.line - 1] == line


STATIC = {
    "conv1d": (lambda: nn.Conv1d(2, 3, 3, stride=2, padding=1), (1, 2, 8)),
    "conv2d": (lambda: nn.Conv2d(2, 4, 3, groups=2, dilation=(1, 2)), (1, 2, 8, 8)),
    "conv3d": (lambda: nn.Conv3d(2, 3, 2, bias=False), (1, 2, 4, 4, 4)),
    "transposed1d": (lambda: nn.ConvTranspose1d(2, 3, 3, stride=2), (1, 2, 4)),
    "transposed2d": (lambda: nn.ConvTranspose2d(2, 3, 3, stride=2, output_padding=1), (1, 2, 4, 4)),
    "linear": (lambda: nn.Linear(4, 3), (2, 4)),
}


@pytest.mark.parametrize("how", ["script", "trace", "freeze"])
@pytest.mark.parametrize("name", STATIC)
def test_statically_quantized(name, how, tmp_path):
    layer, (x,) = built(STATIC[name][0], [STATIC[name][1]])
    model = quantization.QuantWrapper(layer).eval()
    model.qconfig = quantization.default_qconfig
    quantization.prepare(model, inplace=True)(x)
    quantization.convert(model, inplace=True)
    module = torch.jit.trace(model, x) if how == "trace" else torch.jit.script(model)
    program = saved(torch.jit.freeze(module) if how == "freeze" else module, tmp_path)
    assert_same_as_eager(program, model, [x], tolerance=1.01 * model.module.scale)


@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16])
def test_dynamically_quantized(dtype, tmp_path):
    model, inputs = built(lambda: nn.Sequential(nn.Linear(4, 3)), [(2, 4)])
    model = quantization.quantize_dynamic(model, dtype=dtype)
    assert_same_as_eager(saved(torch.jit.script(model), tmp_path), model, inputs)


@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16])
def test_a_quantized_lstm(dtype, tmp_path):
    model, inputs = built(lambda: nn.Sequential(nn.LSTM(4, 3)), [(2, 1, 4)])
    lstm = quantization.quantize_dynamic(model, dtype=dtype)[0]
    assert_same_as_eager(saved(torch.jit.trace(lstm, inputs), tmp_path), lstm, inputs, tolerance=1e-3)


def test_a_quantized_embedding(tmp_path):
    model, _ = built(lambda: nn.Sequential(nn.Embedding(5, 4)), [])
    model = quantization.quantize_dynamic(model, {nn.Embedding: quantization.float_qparams_weight_only_qconfig})
    assert_same_as_eager(saved(torch.jit.script(model), tmp_path), model, [torch.tensor([3, 0])])
