"""A program that follows a live FX graph.

The follower keeps a map from the graph's nodes to ours. After a change it reads only the nodes that changed, and those
that use them, so a step costs what it touched and every other node keeps its id.
"""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from torch.utils._python_dispatch import _disable_current_modes

from inspector.bridge.fx import convention
from inspector.bridge.fx.calls.sample_run import SampleRun
from inspector.bridge.fx.entries import Entry
from inspector.bridge.fx.importer import Importer, Readers
from inspector.bridge.fx.operands import empty_module
from inspector.bridge.fx.origins import class_names
from inspector.bridge.fx.signature import Form
from inspector.bridge.fx.symbols import loaded, stored
from inspector.bridge.fx.update import Update
from inspector.bridge.values import Exchange
from inspector.debug.graph_diff.lineage import STAGE_RULE
from inspector.debug.graph_diff.matching import match_nodes
from inspector.ir import types
from inspector.ir.graph import Node
from inspector.ir.journal import Step
from inspector.ir.program import Program


class Follower:
    """`Follower.read` makes one with its program. It is of use only while the program is as its last step left it."""

    def __init__(
        self,
        program: Program,
        form: Form,
        samples: Sequence[Any] | None,
        exchange: Exchange,
        readers: Readers | None = None,
    ) -> None:
        self.program, self.form, self.samples = program, form, samples
        self.importer = Importer(program, exchange, readers or {})
        self.entries: dict[Any, Entry] = {}
        self.arguments: list[Any] = stored(list(program.arguments)) if program.functions else []
        self.last: Update | None = None
        """The work of the last `sync`, which says what live nodes are behind its edits."""
        self._graph = form.graph
        self._inputs = dict(zip(form.placeholders, convention.first_inputs(form), strict=True))

    @classmethod
    def read(
        cls,
        form: Form,
        samples: Sequence[Any] | None = None,
        exchange: Exchange | None = None,
        readers: Readers | None = None,
    ) -> Self:
        """A module with one method, node for node, dead ones included. `samples` has PyTorch's arguments."""
        exchange = exchange or Exchange()
        with _disable_current_modes():
            exchange.next_stage()
            program = empty_module(form, exchange, class_names(form.graph.nodes))
        self = cls(program, form, samples, exchange, readers)
        editor = self.importer.editor
        block = editor.new_function(program.entry).block
        editor.add_parameter(block, types.type_of(program.root), "self")
        self.importer.operands.frontier = block.head
        with self._updating(weights=True) as update:
            arguments, is_fresh = convention.add_arguments(self.importer, form, list(self._inputs.values()), samples)
            self.arguments = stored(arguments)
            update.read_all(arguments, is_fresh)
        self.importer.operands.frontier, editor.edits = None, []
        return self

    def sync(
        self,
        form: Form | None = None,
        touched: Collection[Any] | None = None,
        weights: bool = True,
        replaced: Mapping[Any, Any] = {},
    ) -> Step | None:
        """Edit the program into the live graph, and return that step; None if nothing has changed.

        `form` may be a copy, a retrace or another convention of the last one. `touched` has the nodes that were made,
        changed or erased, if none was moved; then no others are looked at, and no weights. `replaced` maps nodes to
        those that took all their uses. If it raises, the program is as it was and the follower is of no further use.
        """
        if form is not None:
            # Results that were flattened go back into their containers.
            form.signature = replace(form.signature, out_spec=form.signature.out_spec or self.form.signature.out_spec)
            self.form = form
        if self.form.graph is not self._graph or form is not None:
            touched = None
        if touched is None or any(node.op == "placeholder" for node in touched):
            known = {node.target: each for node, each in self._inputs.items()}
            inputs = convention.later_inputs(self.form, len(self.arguments), known)
            self._inputs, touched = dict(zip(self.form.placeholders, inputs, strict=True)), None
        editor = self.importer.editor
        editor.edits = []
        with self._updating(weights and touched is None) as update:
            update.bring_up(loaded(self.arguments, self.program), touched, self._graph, replaced)
        self._graph, self.last = self.form.graph, update
        if not editor.edits:
            return None
        return Step(STAGE_RULE, "", "", edits=tuple(editor.edits), replaced=tuple(update.replaced().items()))

    @contextmanager
    def _updating(self, weights: bool) -> Iterator[Update]:
        importer, inputs = self.importer, self._inputs.values()
        try:
            with _disable_current_modes(), SampleRun(self.form, inputs, self.samples) as importer.calls.sample_run:
                if weights:
                    importer.weights.look_again(self.form)
                importer.describer.first_new, importer.describer.retyped = self.program.next_id, set()
                yield Update(importer, self.form, self.entries, self._inputs, self._matched)
        except Exception:
            importer.editor.roll_back()
            raise
        self.program.sources = self.program.sources | importer.origins.new_sources()

    def _matched(self) -> dict[Any, tuple[Any, bool]]:
        """Read the live graph on its own, and pair the nodes of the two programs as those of two files."""
        signature = replace(self.form.signature, inputs=list(self._inputs.values()))
        form = Form(self.form.module, signature, self.form.graph, self.form.exported)
        other = Follower.read(form, self.samples, self.importer.exchange, self.importer.readers)
        twins = match_nodes(self.program, other.program)
        owners = {id_: node for node, entry in self.entries.items() for id_ in entry.nodes}
        found = {}
        for node in other.entries:
            olds = (twins[new].id for new in other.nodes_of(node) if new in twins)
            if (owner := next((owners[id_] for id_ in olds if id_ in owners), None)) is not None:
                found[node] = owner, False
        return found

    def checkpoint(self) -> Self:
        """A follower of the program as it now is, for going on if the steps after this are undone."""
        twin = copy.copy(self)
        twin.entries = dict(self.entries)
        return twin

    def nodes_of(self, node: Any) -> list[Node]:
        entry = self.entries.get(node)
        return [self.program.nodes[id_] for id_ in entry.nodes] if entry else []

    def value_of(self, node: Any) -> Any:
        """The symbol of a live node: mostly one of our values."""
        return loaded(self.entries[node].symbol, self.program)
