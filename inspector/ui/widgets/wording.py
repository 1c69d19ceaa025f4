"""Messages in the window's own terms: its panels in place of flags, and the keys of this keyboard."""

import re
import sys

_PHRASES = {
    r"give --shapes, as in --shapes \S+, or a file with --inputs": "give a shape or a file in the Inputs panel",
    r"give a (.*?) with --inputs": r"choose a \1 in the Inputs panel",
    r"give (\w+ |)--inputs": r"choose \1inputs in the Inputs panel",
    r"--shapes or --dtypes|(?<=\()--inputs(?=\))": "the Inputs panel",
    r"--min-snr accepts it": "a least SNR under Run › Tolerance, calls and engine accepts it",
    r"--entry N": "File › Choose the graph",
    r"--skip \d+": "Passes › Leave out this rewrite",
    r"name it with -p\b": "choose it in the toolbar",
    r"`inspector list[^`]*` shows": "the menus show",
}
_FLAGS = {
    "inputs|shapes|dtypes|devices|seed": "the Inputs panel",
    "calls|engine|tolerance": "Run › Tolerance, calls and engine",
    "entry": "File › Choose the graph",
    "training": "File › Keep the saved training mode",
    "plugin": "Passes › Plugins",
    "fault": "Passes › Known compiler bugs",
    "numbers|column": "View › Colour by",
    "hunt": "Run › Hunt with edge-case inputs",
    "scan": "Run › Scan every step",
    "values": "Run › Compare every value",
}
_REWORDINGS = _PHRASES | {rf"(?<![\w-])--(?:{flags})\b": place for flags, place in _FLAGS.items()}
_MAC_KEYS = {"Ctrl+": "⌘", "Alt+": "⌥", "Shift+": "⇧"}


def without_flags(message: str) -> str:
    """The engine names the way out as the command line has it. This names the same control in the window."""
    if " -" in message or "(-" in message or "`inspector" in message or message.startswith("--"):
        for pattern, words in _REWORDINGS.items():
            message = re.sub(pattern, words, message)
    return message


def native_keys(text: str) -> str:
    """On macOS, Qt's Ctrl is the Command key."""
    if sys.platform == "darwin":
        for name, sign in _MAC_KEYS.items():
            text = text.replace(name, sign)
    return text
