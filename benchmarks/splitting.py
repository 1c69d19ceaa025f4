"""Cutting the change between two long graphs into rewrites, beside reading both: python benchmarks/splitting.py"""

import time

from inspector.debug.graph_diff.splitting import split
from inspector.debug.graph_diff.stages import adopt, without_calls
from inspector.formats.loading import load_text

LAYER = "    y = x.sin().cos().exp().tanh().sigmoid()\n    x = x + ({}).abs().sqrt().erf()\n"


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def read(layers, square):
    return without_calls(load_text(f"def f(x):\n{LAYER.format(square) * layers}    return x"))


def main():
    for layers in (125, 500, 2000):
        (before, first), (after, second) = (timed(read, layers, square) for square in ("y * y", "y.pow(2)"))
        whole, matching = timed(adopt, before, after, "change")
        steps, cutting = timed(lambda *change: list(split(*change)), before, whole)
        print(
            f"{layers * 10:>6,} operators, {len(steps):>5,} rewrites: {matching:.2f} s to match and {cutting:.2f} s "
            f"to cut, which is {cutting / (first + second):.2f} times reading the two"
        )


if __name__ == "__main__":
    main()
