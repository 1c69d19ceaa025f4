"""`inspector record`."""

import argparse
import os
import sys
import traceback
from pathlib import Path

from inspector.bridge import require_torch
from inspector.errors import InspectorError, counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="where to save the recording")
    add("--calls", type=_count, default=3, metavar="N", help="keep the first N calls of each graph (default: 3)")
    add("--graphs", type=_count, default=64, metavar="N", help="keep the first N graphs (default: 64)")
    add("script", type=Path, metavar="SCRIPT.py", help="the script to run, unchanged")
    add("arguments", nargs=argparse.REMAINDER, metavar="ARG", help="the script's own arguments")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    script, output = arguments.script, arguments.output
    _require_usable(script, output)
    output = output.absolute()  # The script may change the working folder.
    require_torch("recording torch.compile")
    from inspector.bridge.inductor.scripts import run_script
    from inspector.formats.recording.file import write_recording

    make_recording, ending = run_script(script, arguments.arguments, arguments.calls, arguments.graphs)
    sys.stdout.flush()
    stop = _stop(ending, script)
    if make_recording is None:
        raise InspectorError(f"{stop or f'{script} ran to its end'} before torch.compile had compiled anything")
    recording = make_recording()
    write_recording(recording, output)
    saved = f"{counted(len(recording.summaries) or 1, 'graph')} in {arguments.output}"
    if isinstance(ending, KeyboardInterrupt):
        print(f"Interrupted; saved {saved}.", file=sys.stderr)
        raise ending
    if stop:
        raise InspectorError(f"{stop}; saved {saved}")
    print(f"Saved {saved}; `inspector check {arguments.output}` judges what was compiled.", file=sys.stderr)
    return 0


def _require_usable(script: Path, output: Path) -> None:
    """A long run must not be lost to a mistake that can be seen now."""
    if not script.is_file():
        raise InspectorError(f"{script}: there is no such script")
    if output.exists() and output.samefile(script):
        raise InspectorError(f"{output} is the script, and would be lost; choose another name")
    if output.is_dir() or not os.access(output.absolute().parent, os.W_OK):
        raise InspectorError(f"{output} cannot be written")


def _stop(ending: BaseException | None, script: Path) -> str:
    if ending is None or (isinstance(ending, SystemExit) and not ending.code):
        return ""
    if isinstance(ending, SystemExit):
        return f"{script} exited with {ending.code}"
    lines = [frame.lineno for frame in traceback.extract_tb(ending.__traceback__) if frame.filename == str(script)]
    said = str(ending).strip().partition("\n")[0]
    return f"{script} raised {type(ending).__name__}{f' at line {lines[-1]}' if lines else ''}{said and f' ({said})'}"
