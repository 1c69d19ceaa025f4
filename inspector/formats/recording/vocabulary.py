"""The kinds of record that a recording can hold. These tables are the format; the classes only happen to fit it.

A file names a record's kind and lists its values in order, so a class or a field is renamed by mending its row here.
Never change a kind's name or the order of its values. A new field goes last and has a default.
"""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from inspector.formats.recording.conformance import field_tests
from inspector.ir import edits
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.graph import Origin, SourceLocation
from inspector.ir.journal import PassRun, RealRun, Refusal, Status, Step, TensorChange
from inspector.ir.program import ClassDefinition
from inspector.ir.tensor import PerChannel, PerTensor, Tensor
from inspector.ir.values import EnumMember, Missing
from inspector.runtime.running import RunSettings

MANIFEST = "recording.json"
CONTENTS = "contents.json"


class Record:
    """A kind whose values are the fields of a class."""

    def __init__(self, name: str, class_: type, fields: str) -> None:
        self.name, self.class_, self.fields = name, class_, fields.split()

    def values(self, record: Any) -> list[Any]:
        return [getattr(record, field) for field in self.fields]

    def build(self, values: Sequence[Any]) -> Any:
        """Values that an earlier writer lacked get their defaults, and those that a later one added are ignored."""
        given, tests = dict(zip(self.fields, values, strict=False)), field_tests(self.class_)
        for field, value in given.items():
            if not tests[field](value):
                raise ValueError(f"the {field} of a {self.name} cannot be a {type(value).__name__}")
        return self.class_(**given)


class Choice:
    """A kind whose one value is the word for a member of an enumeration."""

    def __init__(self, name: str, **members: Enum) -> None:
        self.name, self.members = name, members
        self.class_: type = type(next(iter(members.values())))
        self._words = {member: word for word, member in members.items()}

    def values(self, member: Any) -> list[Any]:
        return [self._words[member]]

    def build(self, values: Sequence[Any]) -> Any:
        return self.members[values[0]]


class Vocabulary:
    def __init__(self, kinds: Iterable[Record | Choice]) -> None:
        self.by_name = {kind.name: kind for kind in kinds}
        self.by_class = {kind.class_: kind for kind in self.by_name.values()}


class Finding(NamedTuple):
    """A record of a vocabulary that is not known at this level, such as a comparison."""

    kind: str
    values: tuple[Any, ...]


VOCABULARY = Vocabulary(
    [
        Record("create-function", edits.CreateFunction, "name block defaults"),
        Record("create-node", edits.CreateNode, "node before kind schema attributes origin inputs outputs"),
        Record("remove-node", edits.RemoveNode, "node before"),
        Record("move-node", edits.MoveNode, "node old new"),
        Record("add-block", edits.AddBlock, "node block"),
        Record("insert-output", edits.InsertOutput, "node position value"),
        Record("remove-output", edits.RemoveOutput, "node position value"),
        Record("set-input", edits.SetInput, "node position old new"),
        Record("set-inputs", edits.SetInputs, "node old new"),
        Record("set-attributes", edits.SetAttributes, "node old new"),
        Record("set-type", edits.SetType, "node value old new"),
        Record("set-name", edits.SetName, "value old new"),
        Record("set-slots", edits.SetSlots, "object old new"),
        Record("set-root", edits.SetRoot, "old new"),
        Record("define-class", edits.DefineClass, "name old new"),
        Record("value", edits.ValueSpec, "id name type"),
        Record("block", edits.BlockSpec, "head tail"),
        Record("origin", Origin, "scope source"),
        Record("location", SourceLocation, "file line column"),
        Record("class", ClassDefinition, "name attributes methods constants parameters buffers is_module"),
        Record("pass", PassRun, "name start end refusals phase"),
        Record(
            "step",
            Step,
            "rule title reason subject status edits replaced copied formula tensors rule_source provisional "
            "real opaque redraws listing remedy inferred switch",
        ),
        Record(
            "real-run",
            RealRun,
            "arguments results arguments_after attributes_after unrepeatable why_not agrees_with_eager",
        ),
        Choice("status", applied=Status.APPLIED, failed=Status.FAILED, skipped=Status.SKIPPED),
        Record("tensor-change", TensorChange, "label before after"),
        Record("refusal", Refusal, "rule title reason subject position"),
        Record("settings", RunSettings, "calls engine seed"),
        Record("tensor", Tensor, "storage offset sizes strides dtype device quantizer"),
        Choice("dtype", **{dtype.ir_name: dtype for dtype in DType}),
        Record("per-tensor", PerTensor, "scale zero_point"),
        Record("per-channel", PerChannel, "scales zero_points axis"),
        Record("device", Device, "kind index"),
        Record("enum-member", EnumMember, "class_name name value"),
        Record("missing", Missing, "text"),
        Record("finding", Finding, "kind values"),
    ]
)
