"""The real command on an X display, driven from outside by xdotool. `scripts/test_display` runs this.

Qt routes real keys through popups and nested event loops in ways that events made inside the process do not take.
"""

import os
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from inspector.cli.main import main
from inspector.ui.shell.actions import ACTIONS

pytestmark = pytest.mark.skipif("MONKEY_DISPLAY" not in os.environ, reason="needs the display of scripts/test_display")

KEYS = ["Right", "Left", "Down", "Up", "n", "End", "Home", "d", "F5", "F7", "ctrl+b", "alt+1", "alt+3", "ctrl+Next"]
NOT_TYPED = ("quit", "palette", "paste", "plugin-edit", "edit-text")


class Driven:
    def __init__(self, folder, *arguments):
        self.log = folder / "log"
        self.environment = {name: value for name, value in os.environ.items() if name != "WAYLAND_DISPLAY"}
        self.environment |= {
            "DISPLAY": os.environ["MONKEY_DISPLAY"],
            "QT_QPA_PLATFORM": "xcb",
            "XDG_CONFIG_HOME": str(folder),
        }
        command = [sys.executable, "-X", "faulthandler", "-m", "inspector", *arguments]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=self.environment, stdout=log, stderr=log, process_group=0
            )

    def xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=60).stdout

    def check(self):
        said = self.log.read_text()
        assert self.process.poll() is None and "Traceback" not in said, said

    def wait_for_title(self, pattern, seconds=60):
        """The window whose title matches, or None."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.check()
            if found := self.xdotool("search", "--onlyvisible", "--name", pattern):
                return found.split()[0]
            time.sleep(0.2)
        return None

    def command(self, text):
        self.xdotool("key", "ctrl+k", "sleep", 0.3, "type", "--delay", 4, " ".join(re.findall("[A-Za-z]+", text)))
        self.xdotool("key", "Return", "sleep", 0.3)


@pytest.fixture
def window(tmp_path):
    path = tmp_path / "case.recording"
    main(["check", "example:views", "-p", "dce", "--fault", "missing-alias-annotations", "--save", str(path)])
    driven = Driven(tmp_path, str(path))
    try:
        driven.id = driven.wait_for_title("case.recording")
        driven.xdotool("windowactivate", "--sync", driven.id, "sleep", 2)
        yield driven
    finally:
        with suppress(ProcessLookupError):
            os.killpg(driven.process.pid, signal.SIGKILL)
        driven.process.wait()


def test_a_lesson_opens_from_the_palette_over_a_recording(window):
    window.command("propagating")
    assert window.wait_for_title("mixed_devices.py")
    window.xdotool("key", "ctrl+q")
    assert window.process.wait(60) == 0


def test_a_monkey_on_a_real_display(window):
    dice = random.Random(int(os.environ.get("MONKEY_SEED", 0)))
    rows = [row for row in ACTIONS if row.name not in NOT_TYPED]
    width, height = map(
        int, re.search(r"Geometry: (\d+)x(\d+)", window.xdotool("getwindowgeometry", window.id)).groups()
    )
    for _ in range(int(os.environ.get("MONKEY_ACTIONS", 200))):
        chance = dice.random()
        if chance < 0.35:
            window.command(dice.choice(rows).text)
            window.xdotool("key", "Escape")  # Out of any dialog that it opened.
        elif chance < 0.65:
            window.xdotool("key", dice.choice(KEYS))
        else:
            # Below the menu bar, which has Quit.
            window.xdotool("mousemove", "--window", window.id, dice.randrange(width), dice.randrange(30, height))
            window.xdotool("click", "--repeat", dice.choice((1, 1, 2)), "--delay", 40, dice.choice((1, 1, 1, 3, 4, 5)))
        window.check()

    for _ in range(10):  # It still answers.
        window.xdotool("key", "Escape", "Escape", "Escape")
        window.command("Multilayer perceptron")
        if window.wait_for_title("Unsaved edits", 1):
            window.xdotool("key", "shift+Tab", "shift+Tab", "space")
        if window.wait_for_title("mlp.pt", 5):
            return
    pytest.fail("the window no longer takes commands")
