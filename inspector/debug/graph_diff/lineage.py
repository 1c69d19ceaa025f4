"""Which value of the program as loaded each later value stands for. One pass over the journal finds them all."""

from typing import NamedTuple

from inspector.ir import edits
from inspector.ir.families import Family, family_of
from inspector.ir.graph import CALLS, Site
from inspector.ir.journal import Journal, Step
from inspector.ir.program import Program

STAGE_RULE = "stage"
"""The rule of a step from one file to the next. Its provenance comes from matching, and so is a good guess."""
SPELLING_RULE = "spelling"
"""That of the step which respells a fuzzed program's calls for an FX pass."""
CAPTURE_RULE = "capture"
"""The rule of a failed step which says that the program is not the eager model that it was captured from."""


class Ancestor(NamedTuple):
    site: Site
    branch: int | None = None
    """The value that took the ancestor's place. Copies of one value, as unrolling makes, are on one branch."""


class Lineage:
    """It leaves the journal at `position`."""

    def __init__(self, journal: Journal, position: int) -> None:
        journal.seek(position)
        self._made: dict[int, Ancestor | None] = {}
        for step in journal.steps[:position]:
            self._follow(journal.program, step)
        self._pair_quantized(journal.program)

    def ancestor(self, site: Site) -> Ancestor | None:
        """None for a value that a rewrite made up, such as a folded weight."""
        parts = [part for id_ in site if (part := self._of(id_))]
        if len(parts) < len(site):
            return None
        return Ancestor(tuple(id_ for part in parts for id_ in part.site), parts[-1].branch)

    def _of(self, id_: int) -> Ancestor | None:
        return self._made.get(id_, Ancestor((id_,)))

    def _follow(self, program: Program, step: Step) -> None:
        for edit in step.edits:
            if isinstance(edit, edits.CreateNode):
                self._made.update(dict.fromkeys((edit.node, *(value.id for value in edit.outputs))))
            elif isinstance(edit, edits.InsertOutput):
                self._made[edit.value.id] = None
        inlines = step.subject is not None and program.nodes[step.subject].kind in CALLS
        call = self._of(step.subject) if step.subject is not None and inlines else Ancestor(())
        for old, new in step.copied:
            original = self._of(old)
            self._made[new] = call and original and Ancestor(call.site + original.site, original.branch)
        for old, new in step.replaced:
            if self._of(new) is None and (original := self._of(old)):
                self._made[new] = Ancestor(original.site, new)
        if any(isinstance(edit, edits.SetSlots) for edit in step.edits):
            # The code of a module that got other weights is the same, but the values inside it are not.
            renewed = [edit.node for edit in step.edits if isinstance(edit, edits.InsertOutput)]
            self._made.update(dict.fromkeys(node for node in renewed if program.nodes[node].kind in CALLS))

    def _pair_quantized(self, program: Program) -> None:
        """A quantized value stands for the float one that it is made from, or that is made from it."""
        for node in (node for graph in program.functions.values() for node in graph.walk()):
            # Only ATen's quantized tensors carry their scale. Those of the other namespaces are bare integers.
            if family_of(node.kind) in (Family.QUANTIZE, Family.DEQUANTIZE) and node.kind.startswith("aten::"):
                ends = node.inputs[0].id, node.outputs[0].id
                for known, other in (ends, ends[::-1]):
                    if self._of(other) is None and (original := self._of(known)):
                        self._made[other] = Ancestor(original.site, other)
