import json
import random
import zipfile

import numpy as np
import pytest

from inspector.bundled import RESOURCES
from inspector.debug.graph_diff.contents import content_key
from inspector.errors import InspectorError
from inspector.formats.loading import load, load_with_history
from inspector.formats.recording import file
from inspector.formats.recording.file import Recipe, Recording, write_recording
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.journal import Journal
from inspector.ir.printer import print_graph
from inspector.ir.tensor import PerChannel
from inspector.ir.values import EnumMember, Object
from inspector.runtime.running import RunSettings
from tests.debug.programs import Builder, network, noise, optimized, tensor
from tests.pipelines import journal_of_stages

CONV_BN = RESOURCES / "examples" / "conv-bn.pt"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.recording"


def through(path, recording):
    write_recording(recording, path)
    return load_with_history(path)


def rewrite_entry(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    entries[name] = change(entries[name])
    with zipfile.ZipFile(path, "w") as archive:
        for entry, data in entries.items():
            archive.writestr(entry, data)


def test_every_step_comes_back_with_its_ids(path):
    journal = optimized(load(CONV_BN), "mobile")
    recipe = Recipe(("mobile",), frozenset({"a-fault"}), frozenset({3}), RunSettings(2, "qnnpack", 7), 0.5)
    saved = through(path, Recording(journal, recipe, {"zoom": 1.5}))
    assert (saved.recipe, saved.view, saved.journal.passes) == (recipe, {"zoom": 1.5}, journal.passes)
    assert journal.position == len(journal.steps)
    for position in range(0, len(journal.steps) + 1, 11):
        journal.seek(position)
        saved.journal.seek(position)
        assert print_graph(saved.journal.program.graph, True) == print_graph(journal.program.graph, True)
    assert saved.journal.program.next_id == journal.program.next_id


def test_values_keep_their_types_and_what_they_share(path):
    base, quantized = tensor([[1, 2], [3, 4]]), tensor([[1], [2]], np.int8)
    quantized.dtype, quantized.quantizer = DType.QINT8, PerChannel(np.array([0.1, 0.2]), np.array([0, 1]), 0)
    slots = {"base": base, "tied": base, "view": base.strided([2], [2], 1), "twin": tensor([[1, 2], [3, 4]])}
    slots["packed"] = Object("__torch__.torch.classes.quantized.Packed", {"weight": quantized})
    slots["odd"] = (float("nan"), -0.0, 1j, 2**70, True, "é", {1: [None]}, Device("cuda", 1), EnumMember("E", "A", 1))
    build = Builder(slots=slots)
    back = through(path, Recording(Journal(build.returning(build.x)))).journal.program.root.slots
    assert content_key(back) == content_key(slots)
    assert back["tied"] is back["base"] and back["view"].storage is back["base"].storage
    assert back["twin"].storage is not back["base"].storage


def test_equal_weights_are_stored_once_and_mapped_in_alignment(path):
    def storages(journal):
        write_recording(Recording(journal), path)
        return sum(name.startswith("storages/") for name in zipfile.ZipFile(path).namelist())

    assert storages(Journal(load(CONV_BN))) == storages(journal_of_stages([(name, load(CONV_BN)) for name in "abc"]))
    write_recording(Recording(Journal(network())), path)
    weights = [node.output.constant for node in load(path).graph.walk() if node.attributes]
    data = [weight.storage.data for weight in weights if hasattr(weight, "storage")]
    assert data and all(part.ctypes.data % 64 == 0 and not part.flags.writeable for part in data)


def test_a_failed_write_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(file, "_write_aligned", full_disk)
    with pytest.raises(InspectorError, match="No space left"):
        write_recording(Recording(Journal(network())), path)
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]


def test_a_newer_version_is_refused_by_name(path):
    write_recording(Recording(Journal(network())), path)
    rewrite_entry(path, "recording.json", lambda data: json.dumps(json.loads(data) | {"version": 7}))
    with pytest.raises(InspectorError, match="version 7 recording"):
        load(path)


def test_only_known_records_are_built(path):
    write_recording(Recording(Journal(network())), path)
    rewrite_entry(path, "contents.json", lambda data: data.replace(b'"origin"', b'"Path"'))
    with pytest.raises(InspectorError, match="damaged: 'Path' is no kind of value"):
        load(path)


def spoiled(data, choose):
    """JSON with one part, at any depth, replaced."""
    if isinstance(data, dict | list) and data and choose.random() < 0.92:
        key = choose.choice(list(data) if isinstance(data, dict) else range(len(data)))
        data[key] = spoiled(data[key], choose)
        return data
    return choose.choice([None, -1, 3, 10**9, "", "x", [], {}, {"row": 0}, {"row": 3}, 1.5])


def test_a_damaged_file_gets_a_message_and_nothing_worse(path):
    program = network(1)
    program.samples = [noise(1, 4, 3, 3)]
    write_recording(Recording(optimized(program)), path)
    whole, choose, refused = path.read_bytes(), random.Random(0), 0
    for trial in range(150):
        path.unlink()
        at = choose.randrange(len(whole))
        path.write_bytes([whole[:at], whole[:at] + b"\xa5" + whole[at + 1 :], whole, whole][trial % 4])
        if trial % 4 > 1:
            rewrite_entry(path, "contents.json", lambda data: json.dumps(spoiled(json.loads(data), choose)))
        try:
            print_graph(load(path).graph)
        except InspectorError:
            refused += 1
    assert refused > 75
