"""Trouble gets one line and status 2. It must never look like a verdict."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import inspector
from inspector.cli.main import main
from inspector.workspace.engine.examples import example_named

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's devices, signals and limits")
COMMAND = [sys.executable, "-P", "-m", "inspector"]
PLUGIN = """
import ctypes, os, time
from inspector.plugin import graph_pass

@graph_pass
def mine(sweeper):
    {}
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))


def shell(text):
    return subprocess.run(text.replace("inspector", shlex.join(COMMAND)), shell=True, capture_output=True, text=True)


def with_hook(statement, *arguments):
    """The command in a new process, with something that happens just as its check begins."""
    script = (
        "import ctypes, os, sys\nfrom inspector.cli import main\n"
        "def dispatch(argv, real=main._dispatch):\n"
        "    from inspector.cli import check\n"
        f"    def hooked(*given, real=check.check_graphs):\n        {statement}\n        return real(*given)\n"
        "    check.check_graphs = hooked\n    return real(argv)\n"
        "main._dispatch = dispatch\nsys.exit(main.start())"
    )
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def assert_one_line(done, words):
    assert done.returncode == 2 and words in done.stderr, done.stderr
    assert done.stderr.count("\n") == 1 and done.stderr.startswith("inspector: ")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("inspector check example:mlp > /dev/full", "No space left"),
        ("inspector opt example:mlp > /dev/full", "No space left"),
        ("inspector check example:mlp >&-", "standard output is closed"),
    ],
)
def test_output_that_cannot_be_written(command, words):
    assert_one_line(shell(command), words)


def test_a_reader_that_goes_away_is_no_verdict():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "check", "example:mlp"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_verdicts_keep_their_statuses():
    assert shell("inspector check example:mlp 2>&-").returncode == 0
    assert shell("inspector check example:views -p dce --fault missing-alias-annotations").returncode == 1


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("ctypes.CDLL(None).exit(1)", "a library ended the command with status 1"),
        ("os.kill(os.getpid(), 9)", "lack of memory"),
        ("os.truncate('model.pt', 0)", "truncated"),
    ],
)
def test_a_death_that_python_cannot_catch(statement, words):
    shutil.copy(example_named("mlp").path, "model.pt")
    shutil.copy(example_named("mlp").path.with_suffix(".in.npz"), "model.in.npz")
    assert_one_line(with_hook(statement, "check", "model.pt"), words)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError(), "not enough memory"),
        (OSError(28, "No space left on device", "somewhere"), "No space left on device (somewhere)"),
        (KeyError("a\nb"), "an unforeseen KeyError"),
        (SystemExit(1), "an unforeseen SystemExit"),
    ],
)
def test_an_unforeseen_error(monkeypatch, capsys, error, words):
    def fail(*_):
        raise error

    monkeypatch.setattr("inspector.cli.check.check_graphs", fail)
    assert main(["check", "example:mlp"]) == 2
    said = capsys.readouterr().err
    assert words in said and said.count("\n") == 1
    monkeypatch.setenv("INSPECTOR_TRACEBACK", "1")
    assert main(["check", "example:mlp"]) == 2 and "in fail" in capsys.readouterr().err


def test_more_dimensions_than_a_tensor_can_have(capsys):
    Path("rank.py").write_text("def f(x):\n    return x.sum().view([1] * 65)\n")
    for command in ("run", "check"):
        assert main([command, "rank.py", "--shapes", "4"]) == 2
        assert "64 dimensions" in capsys.readouterr().err


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, -15), (signal.SIGINT, 130)])
def test_ending_a_command_ends_its_plugin_and_leaves_no_folder(number, status):
    Path("mine.py").write_text(PLUGIN.format("os.symlink(str(os.getpid()), 'pid'); time.sleep(600)") + "TIME_LIMIT = 0")
    with subprocess.Popen([*COMMAND, "check", "example:mlp", "-p", "mine", "--plugin", "mine.py"]) as command:
        until(Path("pid").is_symlink)
        state = Path("/proc", Path("pid").readlink(), "cmdline")
        command.send_signal(number)
    assert command.returncode == status
    until(lambda: not state.exists() or not state.read_bytes())
    until(lambda: not any(Path("temporary").iterdir()))


def test_a_script_may_save_over_the_model_that_it_has_loaded():
    shutil.copy(example_named("mlp").path, "model.pt")
    shutil.copy(example_named("mlp").path.with_suffix(".in.npz"), "model.in.npz")
    timeline = inspector.load("model.pt")
    os.truncate("model.pt", 0)
    assert timeline.run("freeze").check().verdict == "same"


def test_the_version(capsys):
    assert main(["--version"]) == 0 and capsys.readouterr().out.startswith("Pass Inspector 0.")
