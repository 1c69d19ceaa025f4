import json
import re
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


def test_a_step_between_two_files_is_cut_out(tmp_path, capsys):
    for name, third in (("a.py", "x + x"), ("b.py", "x * 3")):
        lines = [
            f"    x = ({third if index == 2 else 'x + x' if name == 'a.py' else 'x * 2'}).sin()" for index in range(5)
        ]
        (tmp_path / name).write_text("\n".join(["def f(x):", *lines, "    return x"]))
    files, small = [str(tmp_path / "a.py"), str(tmp_path / "b.py"), "--shapes", "4"], str(tmp_path / "small")
    assert main(["reduce", *files, "-o", small]) == 0 and "Reduced 10 operators to 1:" in capsys.readouterr().out
    assert main(["check", small]) == 1 and "Replaced add by mul" in capsys.readouterr().out
    assert main(["check", *files, "--skip", "3"]) == 0 and main(["check", *files, "--skip", "2"]) == 1


def test_a_script_is_python_whatever_the_file_calls_things(program, tmp_path):
    program.write_text(re.sub(r"\by\b", "aten", program.read_text()))
    assert main(["reduce", str(program), *FAULTY, "-o", str(tmp_path / "bug.py")]) == 0
    text = (tmp_path / "bug.py").read_text()
    assert compile(text, "bug.py", "exec") and "class Optimized" in text and "forward(self, vaten" in text
