import torch
from torch import nn


def ratio(expected, got):
    return float(20 * torch.log10(expected.norm() / (expected - got).norm()))


def unit(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs, momentum=1.0), nn.ReLU())


def convnet():
    model = nn.Sequential()
    model.first, model.second = unit(3, 8), unit(8, 8)
    model.pool, model.flat, model.head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 32)
    model(torch.randn(8, 3, 8, 8))
    return model.eval(), (torch.randn(2, 3, 8, 8),)


def mlp(dtype=torch.float32):
    layers = nn.Linear(64, 64), nn.Linear(64, 96), nn.GELU(), nn.Linear(96, 32, bias=False)
    return nn.Sequential(*layers).eval().to(dtype), (torch.randn(3, 5, 64).to(dtype),)


def steps(timeline, word=""):
    return [step for step in timeline._journal.steps if word in step.reason]
