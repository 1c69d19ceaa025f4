import json
import os
import subprocess
import sys

import numpy as np
import pytest

from inspector.cli import display
from inspector.cli.main import main
from inspector.ir.parser import parse_ir
from inspector.passes.table import PASSES

VIEWS = """import torch
def forward(x: torch.Tensor, y: torch.Tensor):
    x.relu()
    y.add_(1)
    return x[:, 0], x[:, 1], y.cuda()
"""


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "views.py").write_text(VIEWS)
    np.savez("in.npz", x=np.eye(2, dtype="f4"), y=np.zeros(2, "f4"))

    def call(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return call


def test_opt_prints_ir_at_any_step(command):
    assert "aten::relu" in command("opt views.py -p dce --step 0").out
    assert "aten::relu" in command("opt views.py -p dce --skip 1").out
    assert "aten::relu" not in [node.kind for node in parse_ir(command("opt views.py -p dce").out).graph.walk()]


def test_opt_explains_steps_and_refusals(command):
    text = command("opt views.py -p dce --explain").out
    assert "Nothing uses the result of relu" in text
    assert "declined  add_" in text


def test_run_writes_results_and_inputs_as_they_were_left(command):
    assert "from in.npz" in command("run views.py --inputs in.npz -o out.npz").out
    written = np.load("out.npz")
    assert {name: written[name].tolist() for name in written} == {
        "output_0": [1, 0], "output_1": [0, 1], "output_2": [1, 1], "input_0": [[1, 0], [0, 1]], "input_1": [1, 1],
    }  # fmt: skip


def test_analyze_reports_devices_aliases_and_overlap(command):
    report = json.loads(command("analyze views.py --devices vulkan,cpu --inputs in.npz --json").out)
    assert [output["device"] for output in report["outputs"]] == ["vulkan", "vulkan", "cuda"]
    assert report["pairs"][0].items() >= {"may_alias": True, "overlap": "too_hard", "shares_memory": False}.items()
    assert json.loads(command("analyze views.py --json").out)["pairs"][0]["overlap"] is None
    assert "no information" in command("analyze views.py").out


def test_analyze_says_why(command):
    name = json.loads(command("analyze views.py --json").out)["outputs"][2]["name"]
    assert "moves its argument to CUDA" in command(f"analyze views.py --why {name}").out


def test_list_has_every_pass_and_the_examples_open(command):
    listed = json.loads(command("list --json").out)
    assert [name for name in listed["passes"] if ":" not in name] == list(PASSES)
    assert "torch:inline" in listed["passes"]
    assert "aten::conv2d" in listed["operators"]
    for example in listed["examples"]:
        assert command(f"opt {example}").out.startswith("graph(")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run missing.pt -o out.npz", "missing.pt"),
        ("run views.py -o out.npz", "--shapes"),
        ("run views.py --shapes 2,2 -o out.npz", "aten::select"),
        ("run views.py --shapes 2x2,2 -p dec -o out.npz", "did you mean dce"),
        ("run views.py --shapes 2x2,2 -p dce --step 9 -o out.npz", "past the end"),
        ("run views.py --shapes 2x2,2 --calls 0 -o out.npz", "whole number"),
        ("run views.py --devices gpu,cpu -o out.npz", "not a device"),
        ("run example:nothing -o out.npz", "list examples"),
        ("render views.py -o out.npz", ".svg"),
        ("list nothing", "cannot be listed"),
    ],
)
def test_what_cannot_be_used_gets_one_message_and_no_file(command, tmp_path, line, cause):
    said = command(line, status=2)
    assert (said.out, said.err.count("\n")) == ("", 1)
    assert cause in said.err
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="other systems always have a display")
@pytest.mark.parametrize(("platform", "cause"), [(None, "neither DISPLAY"), ("no-such-plugin", "Qt")])
def test_the_window_says_why_it_cannot_open_and_never_aborts(platform, cause):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment |= {"QT_QPA_PLATFORM": platform} if platform else {}
    done = subprocess.run([sys.executable, "-m", "inspector"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="only Linux needs system libraries")
def test_a_missing_library_is_named_by_its_package(monkeypatch):
    monkeypatch.setattr(display, "_loads", lambda library: library != "libEGL.so.1")
    assert display.why_qt_failed("").endswith("sudo apt-get install libegl1")


def test_printed_ir_reads_back_whatever_the_locale(tmp_path):
    (tmp_path / "word.py").write_text("def forward(): return 'größe €'", encoding="utf-8")
    arguments = [sys.executable, "-m", "inspector", "opt", tmp_path / "word.py"]
    printed = subprocess.run(arguments, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
    assert parse_ir(printed.stdout.decode()).graph.block.results[0].constant == "größe €"
