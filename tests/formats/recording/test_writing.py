import os
import signal
import subprocess
import sys
import zipfile

import pytest

from inspector.formats.loading import load, load_with_history
from inspector.formats.recording.file import Recording, rule_text, write_recording
from inspector.formats.recording.paths import ShortPaths
from inspector.ir.graph import SourceLocation
from inspector.ir.journal import Journal, Status, Step
from tests.debug.programs import function, network, optimized
from tests.formats.recording.test_file import CONV_BN, rewrite_entry

WRITER = """
import os, resource, signal, sys
from pathlib import Path
from inspector.errors import InspectorError
from inspector.formats.loading import load
from inspector.formats.recording.file import Recording, write_recording
from inspector.ir.journal import Journal

def progress(text, done, total):
    if done == 5 and sys.argv[3] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)

recording = Recording(Journal(load(Path(sys.argv[1]))))
if sys.argv[3] == "limit":
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    write_recording(recording, Path(sys.argv[2]), progress)
except InspectorError as error:
    sys.exit(str(error))
"""


@pytest.fixture
def path(tmp_path):
    write_recording(Recording(Journal(network(1))), tmp_path / "old.recording")
    return tmp_path / "old.recording"


def write_badly(path, how):
    return subprocess.run([sys.executable, "-B", "-c", WRITER, CONV_BN, path, how], capture_output=True, text=True)


def test_a_disk_that_fills_leaves_the_old_file_whole(path):
    old, ended = path.read_bytes(), write_badly(path, "limit")
    assert ended.stderr == f"{path} cannot be written: File too large\n"
    assert path.read_bytes() == old and list(path.parent.iterdir()) == [path]


def test_a_kill_leaves_the_old_file_whole_and_a_later_save_tidies_up(path):
    old = path.read_bytes()
    assert write_badly(path, "kill").returncode == -signal.SIGKILL
    (left,) = set(path.parent.iterdir()) - {path}
    assert path.read_bytes() == old and left.stat().st_size
    os.utime(left, (0, 0))
    write_recording(Recording(Journal(network(2))), path)
    assert list(path.parent.iterdir()) == [path]


def test_saving_over_the_file_that_is_mapped_keeps_its_weights_and_its_mode(path):
    path.chmod(0o600)
    old, saved = path.read_bytes(), load_with_history(path)
    write_recording(Recording(Journal(network(2, seed=1))), path)
    write_recording(saved, path)
    assert path.read_bytes() == old and path.stat().st_mode & 0o777 == 0o600


def test_no_folder_of_this_machine_is_saved(path, tmp_path):
    (tmp_path / "mine.py").write_text("def rule(): ...\n")
    journal = optimized(load(CONV_BN))
    journal.program.sources[str(tmp_path / "model.py")] = "text"
    trace = f'Traceback:\n  File "{tmp_path}/my passes/helper.py", line 3\nValueError: see {tmp_path}/notes.txt'
    journal.record(Step("rule", "", trace, None, Status.FAILED, rule_source=SourceLocation(f"{tmp_path}/mine.py", 1)))
    write_recording(Recording(journal), path)
    text = zipfile.ZipFile(path).read("contents.json").decode()
    assert str(tmp_path) not in text and str(CONV_BN.parents[2] / "inspector") not in text
    saved = load_with_history(path)
    assert saved.journal.steps[-1].reason == 'Traceback:\n  File "helper.py", line 3\nValueError: see notes.txt'
    assert saved.rules["mine.py"] == "def rule(): ...\n" and "def " in saved.rules["inspector/passes/inline.py"]


def test_paths_stay_apart_and_sums_are_not_paths():
    paths = ShortPaths()
    given = "/a/x/m.py", "/a/y/m.py", "/a/x/m.py", r"C:\env\site-packages\torch\nn\conv.py", "code/m.py"
    assert [*map(paths, given)] == ["m.py", "y/m.py", "m.py", "torch/nn/conv.py", "code/m.py"]
    assert paths.within(formula := "w * gamma / sigma, a/b/c.d and (x)/y/z.w") == formula


def test_a_rule_that_names_a_file_of_this_machine_does_not_have_it_read(path, tmp_path):
    (private := tmp_path / "private.txt").write_text("private")
    journal = Journal(function("return x"))
    journal.begin_pass("mine")
    journal.record(Step("rule", "", "", rule_source=SourceLocation("absent.py", 1)))
    write_recording(Recording(journal), path)
    rewrite_entry(path, "contents.json", lambda data: data.replace(b"absent.py", bytes(private), 1))
    saved = load_with_history(path)
    assert saved.journal.step(1).rule_source.file == str(private) and rule_text(str(private), saved.rules) == ""
