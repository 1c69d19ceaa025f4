"""What a release promised, read from its commands.

Run from a checkout of a release, `python -m tests.released.promises FOLDER` saves that release's recordings and
answers in FOLDER, beside a `plugin.py` and a `program.py` written for it. It needs torch.
"""

import contextlib
import io
import json
import re
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from inspector.cli.main import COMMANDS, main

PLUGIN = "--plugin plugin.py"
FAULTY = "example:views -p dce --fault missing-alias-annotations"
RECORDINGS = {
    "frozen": "check example:conv-bn --save",
    "quantized": "check example:conv-bn -p quantize-static --save",
    "planned": "check example:mlp -p static-runtime --save",
    "plugin": f"check program.py --inputs program.npz -p tidy {PLUGIN} --save",
    "torch-freeze": "check example:conv-bn -p torch:freeze --save",
    "faulty": f"check {FAULTY} --tolerance 0.001 --calls 2 --save",
    "reproducer": f"reduce {FAULTY} -o",
}
JSON_COMMANDS = [
    f"check {FAULTY} --values --json",
    "check example:conv-bn --values --json",
    "analyze example:views --inputs views.npz --json",
    "analyze example:devices --devices cpu,cuda,?,? --json",
    "render example:devices -o OUT.json",
    "list --json",
]


def printed(command):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        assert main(shlex.split(command)) < 2, command
    return output.getvalue()


def json_keys(command):
    """Every path to a key of the command's JSON."""

    def paths(value, path):
        if isinstance(value, list):
            return {each for item in value for each in paths(item, f"{path}[]")}
        items = value.items() if isinstance(value, dict) else ()
        return {each for key, item in items for each in (f"{path}.{key}", *paths(item, f"{path}.{key}"))}

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "out.json")
        text = printed(command.replace("OUT.json", shlex.quote(str(file))))
        return sorted(paths(json.loads(file.read_text() if file.exists() else text), ""))


def flags(command):
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", printed(f"{command} --help").partition("\n\n")[0])))


def story(recording):
    """All of a recording that a user can see: its program before and after, its steps and its verdict."""
    from inspector.formats.loading import load_with_history
    from inspector.ir.printer import print_graph

    journal = load_with_history(Path(recording)).journal
    before = print_graph(journal.program.graph)
    journal.seek(len(journal.steps))
    with zipfile.ZipFile(recording) as archive:
        assert not re.search(r'"/\w', archive.read("contents.json").decode()), "it holds a path of its machine"
    return {
        "before": before,
        "after": print_graph(journal.program.graph),
        "passes": [[run.name, run.end, len(run.refusals)] for run in journal.passes],
    }


def verdict(recording):
    command = f"check {recording} --json {PLUGIN * recording.startswith('plugin')}"
    done = subprocess.run([sys.executable, "-P", "-m", "inspector", *command.split()], capture_output=True, check=False)
    report = json.loads(done.stdout)
    return [report["verdict"], report["first_bad"] and report["first_bad"]["pass"]]


def record_promises():
    from inspector.bridge.table import PYTORCH
    from inspector.passes.faults import FAULTS
    from inspector.passes.table import PASSES, PIPELINES

    for name, command in RECORDINGS.items():
        printed(f"{command} {name}.recording")
    files = [f"{name}.recording" for name in RECORDINGS]
    return {
        "recordings": {file: {**story(file), "verdict": verdict(file)} for file in files},
        "json": {command: json_keys(command) for command in JSON_COMMANDS},
        "flags": {command: flags(command) for command in ("", *COMMANDS)},
        "names": [*PASSES, *PIPELINES, *FAULTS, *PYTORCH.passes, *PYTORCH.pipelines],
    }


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1]):
        Path("promises.json").write_text(json.dumps(record_promises(), indent=1) + "\n")
