import json
from dataclasses import replace

import pytest

from inspector.cli.main import main
from inspector.formats.loading import load_with_history
from inspector.formats.recording.file import write_recording
from tests.cli.test_check import FAULTY, VIEW_WRITE


@pytest.fixture
def program(tmp_path):
    (tmp_path / "program.py").write_text(f"import torch\n{VIEW_WRITE}")
    return tmp_path / "program.py"


@pytest.fixture
def reproducer(program, capsys):
    path = program.with_name("small")
    assert main(["reduce", str(program), *FAULTY, "-o", str(path)]) == 0
    assert "Reduced 5 operators to 2" in capsys.readouterr().out
    program.unlink()
    return path


def test_a_reproducer_fails_again_without_flags(reproducer, capsys):
    assert main(["check", str(reproducer), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["first_bad"]["pass"] == "dce"


def test_other_passes_and_commands_take_a_reproducer(reproducer):
    assert main(["check", str(reproducer), "-p", "dce"]) == 0
    assert main(["run", str(reproducer)]) == 0


def test_the_saved_steps_serve_when_their_pass_is_not_at_hand(reproducer, capsys):
    saved = load_with_history(reproducer)
    write_recording(replace(saved, recipe=replace(saved.recipe, pipeline=("mine",))), reproducer)
    assert main(["check", str(reproducer)]) == 1
    assert "saved steps" in capsys.readouterr().err


def test_a_good_program_leaves_no_file(program, capsys):
    assert main(["reduce", str(program), "--shapes", "2x3", "-o", str(program.with_name("small"))]) == 2
    assert "nothing to reduce" in capsys.readouterr().err and not program.with_name("small").exists()
