"""Recording PyTorch's real freezing, beside freezing alone: python benchmarks/recording.py resnet50.pt

The model is scripted, with its inputs in NAME.in.npz. It needs the `oracle` extra.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch

import inspector


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main():
    warnings.simplefilter("ignore")
    path = Path(sys.argv[1])
    model = torch.jit.load(path).eval()
    inputs = tuple(torch.from_numpy(array) for array in np.load(path.with_suffix(".in.npz")).values())
    frozen, alone = timed(lambda: torch.jit.freeze(model))
    timeline, passes = timed(lambda: inspector.load(model, inputs).run("torch:freeze"))
    with tempfile.TemporaryDirectory() as folder:
        _, saving = timed(lambda: timeline.save(Path(folder, "frozen.recording")))
        size = Path(folder, "frozen.recording").stat().st_size

    constants = (node.output().toIValue() for node in frozen.graph.findAllNodes("prim::Constant"))
    tensors = [*model.state_dict().values(), *(each for each in constants if isinstance(each, torch.Tensor))]
    distinct = sum(map(len, {tensor.detach().numpy().tobytes() for tensor in tensors}))
    total = passes + saving
    print(f"{timeline!r}: {passes:.2f} s and {saving:.2f} s to save, {total / alone:.1f} times torch.jit.freeze")
    print(f"The file has {size / 1e6:.1f} MB, {size / distinct:.2f} times the distinct weights before and after")


if __name__ == "__main__":
    main()
