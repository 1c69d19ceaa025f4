import torch
from torch import nn


def trained(model):
    """In eval mode, with batch norms that do something."""
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.running_mean.normal_()
            layer.running_var.uniform_(0.5, 2)
            layer.weight.data.uniform_(0.5, 2)
    return model.eval()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.drop = nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), nn.Dropout()
        self.head = nn.Linear(3, 2)

    def forward(self, x):
        y = torch.relu(self.norm(self.conv(x)) + x)
        return self.head(self.drop(y).mean((2, 3)))


class Gate(nn.Module):
    """It has a loop, a branch on data, and a list that is appended to."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x, trips: int = 2):
        kept = [x]
        for _ in range(trips):
            x = self.layer(x) if bool(x.sum() > 0) else -x
            kept.append(x)
        first, second = torch.cat(kept, 1).chunk(2, 0)
        return {"sum": torch.sin(first) + torch.sin(first), "rest": second.to(torch.float64)}


def picture():
    return torch.randn(2, 3, 6, 6)


def operators(timeline):
    nodes = timeline._journal.program.graph.walk()
    return [node.kind.split("::")[1] for node in nodes if node.kind not in ("prim::Constant", "prim::GetAttr")]


def passes_with_steps(timeline):
    return [run.name for run in timeline._journal.passes if run.end > run.start]
