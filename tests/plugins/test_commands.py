"""A command with a plugin runs in a child process, so its output is read from the descriptors."""

import json

import pytest

from inspector.cli.main import main
from tests.plugins.writing import CRASH, EXAMPLE, HANG, WRONG, example_that, write


def check(tmp_path, capfd, plugin, status):
    flags = ["-p", "optimize,collect-terms", "--plugin", str(write(tmp_path, plugin)), "--json"]
    assert main(["check", "example:wasteful", *flags]) == status
    return json.loads(capfd.readouterr().out)


def test_the_example_is_right_and_what_it_prints_stays_out_of_the_result(tmp_path, capfd):
    assert check(tmp_path, capfd, example_that("print('hello')"), 0)["verdict"] == "same"


@pytest.mark.parametrize(
    ("plugin", "verdict", "said"),
    [
        (WRONG, "different", ["output 0"]),
        (example_that(HANG, 0.5), "broken", [HANG, "may never end"]),
        (example_that(CRASH), "broken", [CRASH, "The process crashed"]),
        (example_that("import os; os._exit(0)"), "broken", ["collect_terms", "exited"]),
    ],
    ids=["wrong", "hang", "crash", "exit"],
)
def test_check_blames_the_plugins_step(tmp_path, capfd, plugin, verdict, said):
    found = check(tmp_path, capfd, plugin, 1)
    assert (found["verdict"], found["first_bad"]["pass"], found["first_bad"]["step"]) == (verdict, "collect-terms", 17)
    assert all(words in found["first_bad"]["reason"] for words in said)


def test_a_crash_while_loading_is_one_message(tmp_path, capfd):
    assert main(["list", "--plugin", str(write(tmp_path, CRASH))]) == 2
    out, err = capfd.readouterr()
    assert not out and err.startswith("inspector: loading mine.py failed") and "mine.py, line 2" in err


def test_list_shows_what_several_plugins_offer(tmp_path, capfd):
    other = write(tmp_path, '@fx_pass\ndef my_fx(module):\n    "Does nothing."', "other.py")
    assert main(["list", "--json", "--plugin", str(write(tmp_path, EXAMPLE)), "--plugin", str(other)]) == 0
    listed = json.loads(capfd.readouterr().out)
    assert listed["passes"]["my-fx"] == "Does nothing." and "collect-terms" in listed["passes"]
    assert "readers" in listed["overlays"] and "mine::cube" in listed["operators"]


def test_a_reproducer_that_names_a_plugins_pass_does_not_run_it(tmp_path, capfd):
    trace, saved = tmp_path / "ran", str(tmp_path / "small.recording")
    plugin = write(tmp_path, f"{WRONG}\nopen({str(trace)!r}, 'w').close()")
    flags = ["-p", "optimize,collect-terms", "--plugin", str(plugin), "-o", saved]
    assert main(["reduce", "example:wasteful", *flags]) == 0
    trace.unlink()
    assert main(["check", saved]) == 1
    assert not trace.exists()
