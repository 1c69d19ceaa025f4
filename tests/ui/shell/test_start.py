"""The first picture waits only for what it shows."""

import os
import subprocess
import sys

import pytest

from inspector.ui.panels.table import PANELS
from inspector.workspace.engine.examples import example_named
from tests.formats.making import exported

SCRIPT = """
import sys
from inspector.cli.main import main
status = main(sys.argv[1:])
print(*sys.modules)
sys.exit(status)
"""
MOST_MODULES = 235
ALLOWED = {
    "analysis": "explanation",
    "bridge": "fallback",
    "debug": "",
    "formats.export": "",
    "formats.torchscript": "",
    "passes": "catalogue faults notation parameters table",
    "runtime.kernels": "",
    "ui.export": "",
    "ui.panels": "base passes step table",
    "workspace.fuzzing": "",
    "workspace.jobs": "memory messages steps",
    "workspace.lessons": "bundled",
    "workspace.overlays": "colouring offers overlay",
    "workspace.plugins": "watching",
    "workspace.tensors": "subjects",
}
"""All that the window's process may have imported from these packages. Import any other module where it is used."""


def start(path, folder):
    """Run the command up to its first picture, and see that it leaves no temporary folder."""
    (temporary := folder / "temporary").mkdir()
    command = [sys.executable, "-c", SCRIPT, path, "--screenshot", folder / "window.png"]
    found = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(temporary)})
    assert not list(temporary.glob("pass-inspector-*"))
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the window reads the file itself")
@pytest.mark.parametrize("name", ["model.pt", "model.pt2"])
def test_the_first_picture_imports_only_what_it_needs(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(exported("convnet") if name.endswith("2") else example_named("mlp").path.read_bytes())
    found = start(path, tmp_path)
    assert found.returncode == 0, found.stderr
    modules = set(found.stdout.split())
    ours = {module.removeprefix("inspector.") for module in modules if module.startswith("inspector.")}
    for package, allowed in ALLOWED.items():
        imported = {module.removeprefix(f"{package}.") for module in ours if module.startswith(f"{package}.")}
        assert imported <= set(allowed.split()), package
    assert len(ours) <= MOST_MODULES
    assert not modules & {"inspector.ui.views.start_page", "pygments", "torch"}
    # The perceptron is a chain.
    assert name == "model.pt2" or "networkx" not in modules


def test_a_model_that_cannot_be_read_ahead_is_refused_as_ever(tmp_path):
    path = tmp_path / "cut.pt"
    path.write_bytes(example_named("mlp").path.read_bytes()[:2000])
    found = start(path, tmp_path)
    assert found.returncode == 2 and found.stderr.startswith(f"inspector: {path}: the zip is truncated")


def test_every_panel_can_be_built_late_and_takes_the_theme(worker_in_process, classifier):
    classifier.window.choose_theme("dark")
    classifier.press("N")
    for row in PANELS:
        classifier.window.menus.actions[f"panel:{row.name}"].trigger()
        classifier.wait()
        assert classifier.panels[row.name].is_in_view
    assert classifier.panels["ir"].view.theme.is_dark and classifier.panels["tensor"].view.maps.theme.is_dark
