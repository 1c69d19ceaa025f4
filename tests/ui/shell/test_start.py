"""The first picture waits only for what it shows."""

import subprocess
import sys

from inspector.ui.panels.table import PANELS

SCRIPT = """
import sys
from pathlib import Path
from inspector.ui.app import run_window
from inspector.workspace.engine.examples import example_named
run_window(example_named("mlp").request, Path(sys.argv[1]))
print(*sys.modules)
"""


def test_closed_panels_and_the_start_page_are_not_imported(tmp_path):
    found = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path / "window.png"], capture_output=True, text=True, check=True
    )
    modules = set(found.stdout.split())
    panels = {name.rpartition(".")[2] for name in modules if name.startswith("inspector.ui.panels.")}
    assert panels == {"table", "base", "passes", "step"}
    assert not modules & {"inspector.ui.views.start_page", "inspector.workspace.lessons.facts", "pygments", "torch"}


def test_every_panel_can_be_built_late_and_takes_the_theme(worker_in_process, classifier):
    classifier.window.choose_theme("dark")
    classifier.press("N")
    for row in PANELS:
        classifier.window.menus.actions[f"panel:{row.name}"].trigger()
        classifier.wait()
        assert classifier.panels[row.name].is_in_view
    assert classifier.panels["ir"].view.theme.is_dark and classifier.panels["tensor"].view.maps.theme.is_dark
