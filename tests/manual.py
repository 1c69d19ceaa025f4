"""The commands and the code in the docs, and running them in a folder that has the files which they name."""

import re
import shlex
import shutil
from pathlib import Path

from inspector.bundled import RESOURCES
from inspector.cli.main import COMMANDS, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
STAND_INS = {
    **dict.fromkeys(("model.pt", "before.pt", "after.pt"), "examples/conv-bn.pt"),
    **dict.fromkeys(("model.in.npz", "before.in.npz", "calibration.npz"), "examples/conv-bn.in.npz"),
    "my_pass.py": "plugin.py",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page, with_torch):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("inspector ")]
    return [line for line in lines if bool(re.search("torch:|fx:", line)) == with_torch]


def run_commands(lines):
    """In order, as later ones open what earlier ones wrote. One that is meant to find a bug says `# fails`."""
    for name, source in STAND_INS.items():
        shutil.copy(RESOURCES / source, name)
    for line in lines:
        words = shlex.split(line, comments=True)[1:]
        screenshot = [] if words[0] in COMMANDS else ["--screenshot", "window.png"]
        assert main(words + screenshot) == ("# fails" in line), line


def run_code(page, names, most=None):
    """From a file, since a pass shows its source and torch compiles it."""
    Path("page.py").write_text("\n".join(blocks(page, "python")[:most]), "utf-8")
    names["__name__"] = "page"
    exec(compile(Path("page.py").read_text("utf-8"), str(Path("page.py").absolute()), "exec"), names)
    return names
