"""Write the inputs of the other benchmarks: python benchmarks/zoo.py FOLDER [NAME ...]

Each model is torchvision's, with random weights, as NAME.pt and NAME.pt2 with one image in NAME.in.npz. NAME_int8 is
its quantized form, as a .pt alone. The deep graphs are IR text with that many nodes. It needs torch and torchvision.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import torchvision
from graphs import residual_blocks

from inspector.formats.loading import load_text
from inspector.ir.printer import print_graph

MODELS = ("resnet18", "resnet50", "densenet121", "swin_t", "mobilenet_v3_small")
QUANTIZED = ("resnet18_int8",)
GRAPHS = {"deep_5000": 5_000, "deep_50000": 50_000}


def save_model(name: str, stem: Path) -> None:
    model = torchvision.models.get_model(name).requires_grad_(False)
    # Batch norms start as the identity, which any fold would get right.
    for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        torch.nn.init.uniform_(norm.weight, 0.7, 1.3)
        torch.nn.init.uniform_(norm.bias, -0.3, 0.3)
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    image = torch.randn(1, 3, 224, 224)
    torch.jit.save(torch.jit.script(model.eval()), stem.with_suffix(".pt"))
    torch.export.save(torch.export.export(model, (image,)), stem.with_suffix(".pt2"))
    np.savez(stem.with_suffix(".in.npz"), image.numpy())


def save_quantized(name: str, stem: Path) -> None:
    """torchvision's quantizable form of the model, fused and calibrated for fbgemm."""
    model = torchvision.models.get_model(f"quantized_{name.removesuffix('_int8')}", quantize=False).eval()
    torchvision.models.quantization.utils.quantize_model(model, "fbgemm")
    torch.jit.save(torch.jit.script(model), stem.with_suffix(".pt"))
    np.savez(stem.with_suffix(".in.npz"), torch.rand(1, 3, 224, 224).numpy())


def save_graph(nodes: int, stem: Path) -> None:
    stem.with_suffix(".ir").write_text(print_graph(load_text(residual_blocks(nodes // 10)).graph))
    np.savez(stem.with_suffix(".in.npz"), *torch.randn(2, 8, 8).div(4).numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*MODELS, *QUANTIZED, *GRAPHS])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        torch.manual_seed(0)
        if name in GRAPHS:
            save_graph(GRAPHS[name], options.folder / name)
        else:
            (save_quantized if name.endswith("_int8") else save_model)(name, options.folder / name)
