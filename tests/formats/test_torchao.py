"""`torchao.pt2` is a `Linear(64, 8)` under torchao 0.18's int8 activations and int4 weights in groups of 32."""

from pathlib import Path

import numpy as np
import pytest

from inspector.errors import InspectorError
from inspector.formats.loading import load
from inspector.ir.verifier import verify
from tests.formats.making import unzipped, zipped
from tests.pipelines import outputs

FILE = Path(__file__).parent / "torchao.pt2"


def test_a_tensor_subclass_is_plain_data_and_the_program_runs():
    program = load(FILE)
    layer = program.root.slots["0"]
    integers, scales = (layer.slots["weight"].slots[name].array for name in ("qdata", "scale"))
    assert verify(program) is None and (integers.min(), integers.max()) == (-8, 7) and scales.shape == (8, 2)
    exact = program.samples[0].array @ (integers * scales.repeat(32, 1)).T + layer.slots["bias"].array
    assert 0 < np.abs(outputs(program, program.samples)["output_0"] - exact).max() < 0.02


def test_an_unknown_subclass_is_refused_by_name(tmp_path):
    entries = unzipped(FILE.read_bytes())
    name = next(name for name in entries if name.endswith("weight_0"))
    inner = unzipped(entries[name])
    entries[name] = zipped({key: data.replace(b"IntxUnpackedToInt8", b"Float8") for key, data in inner.items()}, "")
    (tmp_path / "a.pt2").write_bytes(zipped(entries, ""))
    with pytest.raises(InspectorError, match=r"tensor subclass that needs torchao\.quantization\.Float8Tensor"):
        load(tmp_path / "a.pt2")
