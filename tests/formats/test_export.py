import io

import numpy as np
import pytest

from inspector.errors import CannotRunError, RunError
from inspector.formats.loading import load_text
from inspector.formats.outputs import output_arrays
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.runtime.running import RunSettings, run
from tests.formats.making import FIXTURES, call, exported, fixtures, opened, refusal, torch_saved, unzipped, zipped

RELEASES = sorted(path.stem for path in FIXTURES.glob("*.zip"))
SAVED = [(release, name[:-4]) for release in RELEASES for name in fixtures(release) if name.endswith(".pt2")]


def graph_of(content):
    return content["graph_module"]["graph"]


def kinds(program):
    return [node.kind for node in program.graph.walk()]


def with_entry(name, entry, data):
    entries = unzipped(exported(name))
    return zipped({key: data if key.endswith(entry) else value for key, value in entries.items()}, "")


@pytest.mark.parametrize(("release", "name"), SAVED)
def test_a_program_of_each_release_gives_eager_s_results_and_survives_printing(release, name, tmp_path):
    program = opened(tmp_path, exported(name, release=release))
    got = output_arrays(run(program, program.samples))
    with np.load(io.BytesIO(fixtures(release)[f"{name}.npz"])) as wanted:
        assert got.keys() == wanted.keys()
        for key, array in wanted.items():
            np.testing.assert_allclose(got[key], array, rtol=1e-5, atol=1e-6, strict=True)
    text = print_graph(program.graph, locations=True)
    again = load_text(text)
    assert print_graph(again.graph, locations=True) == text
    assert [node.schema for node in again.graph.walk()] == [node.schema for node in program.graph.walk()]
    assert print_graph(opened(tmp_path, exported(name, release=release)).graph, locations=True) == text


def test_weights_form_a_module_tree_and_nodes_know_their_module_and_line(tmp_path):
    program = opened(tmp_path, exported("convnet"))
    norm = program.classes[program.root.slots["features"].slots["1"].class_name]
    assert norm.name.endswith(".BatchNorm2d") and norm.parameters == ("weight", "bias")
    assert "running_mean" in norm.buffers
    conv = next(node for node in program.graph.walk() if node.kind == "aten::conv2d")
    assert (conv.origin.scope, str(conv.output.type), conv.constant("groups")) == ("features.0", "Float(2, 3, 4, 4)", 1)
    source = conv.origin.source
    assert "self.features(x)" in program.sources[source.file].splitlines()[source.line - 1]


@pytest.mark.parametrize("release", ["2.8", "2.13"])
def test_tied_weights_share_their_storage(release, tmp_path):
    slots = opened(tmp_path, exported("tied", release=release)).root.slots
    assert slots["embed"].slots["weight"].storage is slots["head"].slots["weight"].storage


def test_written_back_buffers_carry_over_as_in_the_program_that_writes_in_place(tmp_path):
    def third_call(name):
        program = opened(tmp_path, exported(name))
        return {key: a.tolist() for key, a in output_arrays(run(program, program.samples, RunSettings(3))).items()}

    assert third_call("mutating_core") == third_call("mutating")


def test_symbolic_sizes_are_unknown_and_computed_at_run_time(tmp_path):
    program = opened(tmp_path, exported("sizes"))
    assert str(program.arguments[0].type) == "Float(*, 4)"
    flat, ones, last = run(program, [Tensor.of(np.ones((10, 4), np.float32))]).last.results[0]
    assert (flat.sizes, ones.array.tolist(), last) == ((5,), [5.0] * 11, 9)


@pytest.mark.parametrize(
    ("name", "blocks"),
    [
        ("branch", ["prim::If", "prim::If"]),
        ("while", ["prim::Loop"]),
        ("map", ["prim::Loop"]),
        ("scan", ["prim::Loop"]),
        ("modes", ["prim::GradMode", "prim::Autocast", "prim::Autocast"]),
    ],
)
def test_higher_order_operators_become_blocks(name, blocks, tmp_path):
    assert [node.kind for node in opened(tmp_path, exported(name)).graph.walk() if node.blocks] == blocks


def test_results_keep_their_containers_and_a_built_in_argument_is_guarded(tmp_path):
    assert str(opened(tmp_path, exported("named")).graph.results[0].type) == "NamedTuple(low : Tensor, high : Tensor)"
    program = opened(tmp_path, exported("nested"))
    assert list(run(program, program.samples).last.results[0]) == ["total", "parts", "more"]
    with pytest.raises(RunError, match="exported for times = 3 alone"):
        run(program, [4 if type(value) is int else value for value in program.samples])


@pytest.mark.parametrize(
    ("target", "kind"),
    [("torch.ops.acme.blur.default", "acme::blur"), ("torch.ops.higher_order.flex", "higher_order::flex")],
)
def test_a_program_with_an_unknown_operator_opens(target, kind, tmp_path):
    program = opened(tmp_path, exported("convnet", lambda content: graph_of(content)["nodes"][2].update(target=target)))
    assert kind in kinds(program)
    with pytest.raises(CannotRunError, match=kind):
        run(program, program.samples)


def test_an_operator_with_effects_is_called_without_its_tokens(tmp_path):
    def with_effects(content):
        node = graph_of(content)["nodes"][2]
        arguments = [{"as_none": True}, {"as_operator": node["target"]}, node["inputs"][0]["arg"]]
        node.update(target="torch.ops.higher_order.with_effects", inputs=[{"name": "", "arg": a} for a in arguments])
        node["outputs"].insert(0, {"as_tensor": {"name": "token"}})

    assert kinds(opened(tmp_path, exported("convnet", with_effects))).count("aten::relu_") == 1


def test_a_tensor_operator_on_numbers_alone_returns_a_tensor(tmp_path):
    def on_numbers(content):
        graph_of(content)["nodes"][-1]["inputs"][0]["arg"] = {"as_float": 0.5}

    program = opened(tmp_path, exported("convnet", on_numbers))
    assert run(program, program.samples).last.results[0].array.tolist() == 1.5


def test_a_program_without_weights_opens_and_says_so(tmp_path):
    def on_meta(content):
        content["config"]["features.0.weight"]["tensor_meta"]["device"]["type"] = "meta"

    program = opened(tmp_path, exported("convnet", on_meta, "weights_config.json"))
    assert "features.0.weight" in program.notices[0]
    with pytest.raises(CannotRunError, match="no weights"):
        run(program, program.samples)


def test_another_schema_is_refused_with_its_version(tmp_path):
    def old(content):
        content.update(schema_version={"major": 7, "minor": 3}, torch_version="2.5.1")

    assert "PyTorch 2.5.1 with schema version 7.3" in refusal(tmp_path, exported("map", old, ".json", "2.6"))


def test_damage_is_named(tmp_path):
    assert "outside its storage" in refusal(tmp_path, with_entry("convnet", "weight_0", b"1234"))
    assert "model.json is damaged" in refusal(tmp_path, with_entry("convnet", "model.json", b"{"))
    assert "nested too deeply" in refusal(tmp_path, with_entry("convnet", "model.json", b"[" * 100_000))
    program = opened(tmp_path, with_entry("map", "model.pt", torch_saved(call("textwrap.dedent"))))
    assert program.samples is None and "textwrap.dedent" in program.notices[0]
    assert "conv2d is used where" in refusal(tmp_path, exported("convnet", lambda c: graph_of(c)["nodes"].pop(0)))
    assert "no entry decode" in refusal(tmp_path, exported("map"), entry="decode")


def test_a_program_saved_without_samples_has_none(tmp_path):
    assert opened(tmp_path, with_entry("map", "model.pt", b"")).samples is None
