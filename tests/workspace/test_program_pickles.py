from pathlib import Path

import numpy as np
import pytest

from inspector.formats.archive import map_file
from inspector.formats.loading import load, load_model
from inspector.formats.readers import Opening
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.ir.values import walk
from inspector.ir.verifier import verify
from inspector.workspace.engine.examples import example_named
from inspector.workspace.worker.program_pickles import pack_program, unpack_program
from inspector.workspace.worker.transport import _held_by
from tests.formats.making import exported, fixtures

SCRIPTED = sorted((Path(__file__).parents[1] / "formats/torchscript/fixtures").glob("*.pt"))
EXPORTED = [name for name in fixtures("2.13") if name.endswith(".pt2")]


def crossed(path):
    file, other = map_file(path), map_file(path)
    return unpack_program(pack_program(load_model(file, Opening(path.name)), file), other), other


def seen(program):
    """The worker reads the file itself, so ids and the numbers of what the file holds must be the same."""
    held = [
        (it.sizes, it.strides, it.array.tobytes()) if isinstance(it, Tensor) else type(it) for it in _held_by(program)
    ]
    graphs = [print_graph(graph, locations=True) for graph in program.functions.values()]
    nodes = [(id_, node.schema, node.origin, node.alive, node.order) for id_, node in program.nodes.items()]
    values = [(id_, value.type, [(node.id, at) for node, at in value.uses]) for id_, value in program.values.items()]
    return held, graphs, nodes, values, program.next_id, program.guards, program.notices, program.sources


@pytest.mark.parametrize("model", [*SCRIPTED, *EXPORTED], ids=lambda model: Path(model).name)
def test_a_program_that_crosses_is_the_one_that_reading_gives(model, tmp_path):
    if model in EXPORTED:
        (model := tmp_path / model).write_bytes(exported(model.stem))
    program, _ = crossed(model)
    assert verify(program) is None
    assert seen(program) == seen(load(model))


def test_weights_stay_in_the_mapped_file():
    program, file = crossed(example_named("conv-bn").path)
    arrays = [held.storage.data for _, held in walk(program.root) if isinstance(held, Tensor)]
    assert arrays and all(np.shares_memory(array, np.frombuffer(file, np.uint8)) for array in arrays)
    assert not any(array.flags.writeable for array in arrays)


def test_a_recording_is_not_read_ahead():
    assert load_model(map_file(example_named("inductor").path), Opening("inductor.recording")) is None
