"""The `code/` folder of an archive. A file is parsed when one of its names is first asked for."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from inspector.errors import InspectorError, TextError
from inspector.formats.archive import Archive
from inspector.formats.torchscript import syntax
from inspector.formats.torchscript.debug_records import DebugRecords, SourceFiles
from inspector.formats.torchscript.definitions import Class, Code, Definition, File, Syntax, read_definitions
from inspector.ir.graph import SourceLocation

_ALIASES = {"ops": "torch.ops"}


class ArchiveCode(Code):
    is_printed = True

    def __init__(self, archive: Archive) -> None:
        self.archive, self.sources = archive, SourceFiles()
        self.version = _version(archive)
        self._modules: dict[str, dict[str, Definition]] = {}
        self._records: dict[bytes, DebugRecords] = {}

    def find(self, name: str) -> Definition | None:
        return self._module(name.rpartition(".")[0]).get(name)

    def classes(self) -> list[Class]:
        paths = sorted(name for name in self.archive.names if name.startswith("code/") and name.endswith(".py"))
        modules = [self._module(path.removeprefix("code/").removesuffix(".py").replace("/", ".")) for path in paths]
        return [found for module in modules for found in module.values() if isinstance(found, Class)]

    def records_of(self, path: str) -> DebugRecords:
        """The many mangled copies of one class mostly have the very same records."""
        try:
            data = bytes(self.archive.read(f"{path}.debug_pkl"))
        except InspectorError:
            data = b""
        if data not in self._records:
            self._records[data] = DebugRecords(data, self.sources)
        return self._records[data]

    def _module(self, module: str) -> dict[str, Definition]:
        if module not in self._modules:
            path = f"code/{module.replace('.', '/')}.py"
            self._modules[module] = self._read(path, module) if path in self.archive else {}
        return self._modules[module]

    def _read(self, path: str, module: str) -> dict[str, Definition]:
        text = self.archive.text(path)
        try:
            tree = syntax.parse_printed(text)
        except TextError as error:
            raise InspectorError(f"the archive's code is damaged: in {path}, {error}") from None
        return read_definitions(tree, module, _PrintedFile(path, text, _ALIASES, code=self))


@dataclass(eq=False, kw_only=True)
class _PrintedFile(File):
    code: ArchiveCode
    _records: DebugRecords | None = None
    _line_starts: Sequence[int] = ()

    def locate(self, node: Syntax) -> SourceLocation:
        if self._records is None:
            self._records = self.code.records_of(self.name)
            self._line_starts = [0, *accumulate(map(len, self.text.encode().splitlines(keepends=True)))]
        # PyTorch records no place for the read of an attribute, and prints it just before its use.
        is_read = isinstance(node, ast.Attribute) or (
            isinstance(node, ast.Call) and syntax.dotted(node.func) == ["getattr"]
        )
        if found := self._records.locate(self._line_starts[node.lineno - 1] + node.col_offset, or_next=is_read):
            return found
        self.code.sources.add(self.name, 1, self.text)
        return SourceLocation(self.name, node.lineno, node.col_offset)

    def error(self, problem: str, node: Syntax) -> InspectorError:
        return InspectorError(f"the archive's code cannot be compiled: in {self.name}, {super().error(problem, node)}")


def _version(archive: Archive) -> int | None:
    text = next((archive.text(name).strip() for name in (".data/version", "version") if name in archive), "")
    return int(text) if text.isdecimal() and len(text) < 9 else None
