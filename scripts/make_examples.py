"""Train and save the bundled models, with their sample inputs. It needs torch."""

import io
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.ao import quantization

from inspector.bridge.inductor.scripts import run_script
from inspector.formats.recording.file import write_recording

FOLDER = Path(__file__).parent.parent / "resources" / "examples"
SIDE = 24
KINDS = ("disc", "square", "cross", "ring")


def draw_shapes(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy pictures of one shape each, at any place and size, and which kind each is."""
    labels = torch.arange(count) % len(KINDS)
    radius = 4.5 + 3 * torch.rand(count, 1, 1)
    centre = SIDE / 2 + 7 * (torch.rand(2, count, 1, 1) - 0.5)
    dx = (torch.arange(SIDE).view(1, 1, SIDE) - centre[0]).abs()
    dy = (torch.arange(SIDE).view(1, SIDE, 1) - centre[1]).abs()
    disc, square = torch.hypot(dx, dy) < radius, torch.maximum(dx, dy) < radius
    masks = torch.stack(
        [disc, square, square & (torch.minimum(dx, dy) < 1.5), disc & (torch.hypot(dx, dy) > radius - 2)]
    )
    pictures = masks[labels, torch.arange(count)].float() + 0.15 * torch.randn(count, SIDE, SIDE)
    return pictures.unsqueeze(1), labels


class ConvBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.norm(self.conv(x)))


class ShapeClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvBlock(1, 8, 1)
        self.down = ConvBlock(8, 16, 2)
        self.mix = ConvBlock(16, 16, 1)
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(16, len(KINDS))

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        x = self.down(self.stem(picture))
        x = x + self.mix(x)
        return self.head(self.dropout(x.mean([2, 3])))


def draw_spirals(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Points on three interleaved arms, and which arm each is on."""
    labels, along = torch.arange(count) % 3, 0.2 + torch.rand(count)
    angle = 3 * along + labels * 2 * torch.pi / 3 + 0.15 * torch.randn(count)
    return along.unsqueeze(1) * torch.stack([angle.cos(), angle.sin()], 1), labels


def perceptron() -> nn.Module:
    layers = {"first": nn.Linear(2, 32), "relu": nn.ReLU(), "dropout": nn.Dropout(0.1)}
    return nn.Sequential(OrderedDict(**layers, second=nn.Linear(32, 16), tanh=nn.Tanh(), head=nn.Linear(16, 3)))


class Child(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.conv(x)


class Parent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter, self.leave = quantization.QuantStub(), quantization.DeQuantStub()
        self.conv, self.child = nn.Conv2d(2, 2, 1), Child()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.leave(self.child(self.conv(self.enter(x))))


def quantized_twins() -> nn.Module:
    """A parent and a child whose quantized convolutions have one class."""
    model = Parent().eval()
    model.qconfig = quantization.default_qconfig
    return quantization.quantize(model, lambda module, x: module(x), [torch.randn(8, 2, 4, 4)]).eval()


def train(name: str, model: nn.Module, draw, steps: int) -> None:
    fit(name, model, draw, steps)
    save(model, FOLDER / f"{name}.pt")
    save_inputs(name, draw(4)[0].numpy())


def make_lopsided() -> None:
    """One unit is scaled up and weighed down again, which changes nothing in float."""
    torch.manual_seed(0)
    model, width = nn.Sequential(), 24
    for index, name in enumerate(("first", "second", "third", "fourth")):
        model.add_module(name, nn.Linear(width if index else 2, width))
        model.add_module(f"relu{index + 1}", nn.ReLU())
    model.head = nn.Linear(width, 3)
    fit("lopsided", model, draw_spirals, 400)
    points = draw_spirals(48)[0]
    with torch.no_grad():
        unit = model[:6](points).amax(0).argmax()
        model.third.weight[unit] *= 100
        model.third.bias[unit] *= 100
        model.fourth.weight[:, unit] /= 100
    save(model, FOLDER.parent / "lessons" / "lopsided.pt")
    np.savez(FOLDER.parent / "lessons" / "lopsided.in.npz", points.numpy())


def fit(name: str, model: nn.Module, draw, steps: int) -> None:
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=steps)
    for _ in range(steps):
        batch, labels = draw(48)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
        schedule.step()
    model.eval()
    unseen, labels = draw(600)
    print(f"{name}: {(model(unseen).argmax(1) == labels).float().mean():.1%} right on unseen samples")


def save(model: nn.Module, path: Path) -> None:
    """Debug records hold the paths of the machine that made them, so they are left out."""
    whole = io.BytesIO()
    torch.jit.save(torch.jit.script(model), whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))


def save_inputs(name: str, *arguments) -> None:
    np.savez(FOLDER / f"{name}.in.npz", *arguments)


def record_compilation() -> None:
    """It needs PyTorch 2.13, whose mistake it shows. PyTorch's own source files are left out."""
    make_recording, ending = run_script(FOLDER / "streaming.py", [], calls=1, graphs=1)
    assert make_recording and not ending
    recording = make_recording()
    recording.rules = {step.rule_source.file: "" for step in recording.journal.steps if step.rule_source}
    recording.program.notices[:] = [f"Recorded from streaming.py with PyTorch {torch.__version__.partition('+')[0]}."]
    write_recording(recording, FOLDER / "inductor.recording")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    train("conv-bn", ShapeClassifier(), draw_shapes, 300)
    train("mlp", perceptron(), draw_spirals, 400)
    save_inputs("wasteful", torch.randn(4, 6).numpy(), torch.randn(4, 6).numpy())
    save_inputs("views", torch.randn(5, 4).numpy(), np.zeros((2, 3), np.float32))
    save_inputs("devices", torch.randn(3, 4).numpy(), torch.randn(4, 4).numpy(), np.array(True), np.array(3))
    save(quantized_twins(), FOLDER.parent / "lessons" / "quantized_twins.pt")
    make_lopsided()
    record_compilation()


if __name__ == "__main__":
    main()
