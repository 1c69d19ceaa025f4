"""The lessons that come with the product, as a menu lists them."""

import tomllib
from pathlib import Path

from inspector.bundled import RESOURCES


def name_of(path: Path) -> str:
    return path.stem.lstrip("0123456789-") or path.stem


def bundled_titles() -> dict[Path, str]:
    """In order. Only the head of each file is read."""
    paths = sorted((RESOURCES / "lessons").glob("*.toml"), key=lambda path: int(path.name.partition("-")[0]))
    heads = {path: path.read_text("utf-8").partition("[[")[0] for path in paths}
    return {path: tomllib.loads(head)["title"] for path, head in heads.items()}
