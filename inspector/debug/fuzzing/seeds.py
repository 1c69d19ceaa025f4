"""The cases to start from: the regions in which a pipeline fires, or programs from the generator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from random import Random
from typing import Any, NamedTuple

from inspector.analysis.explanation import label
from inspector.debug.fuzzing import generator
from inspector.debug.fuzzing.cases import Case, Role, Typing, program_of
from inspector.debug.fuzzing.drafts import Invalid, traced, varied
from inspector.debug.fuzzing.mutations.tensors import resizing
from inspector.debug.graph_diff.stages import without_calls
from inspector.debug.reduction.subgraphs import CannotCut, Cutter, is_operator, operator_count, top_level
from inspector.formats.loading import load_text
from inspector.formats.recording.construction import duplicate
from inspector.ir import types
from inspector.ir.copying import flatten
from inspector.ir.editor import Editor
from inspector.ir.graph import CALLS, Node, Value
from inspector.ir.journal import Journal, Step
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, tensors_in
from inspector.runtime.running import RunSettings

_SMALL, _LARGEST_WHOLE, _LARGEST_REGION = 6, 40, 30
"""In operators."""
_MOST_SITES, _SITES_A_RULE = 32, 3
_QUICK_ELEMENTS, _SMALL_SIZE = 4096, 8


class RuleSite(NamedTuple):
    """Where a rule fired or declined. Its regions grow, and the first in which the rule does so again is a seed."""

    rule: str | None
    regions: Callable[[], Iterator[Case]]


def rule_sites(journal: Journal, arguments: Sequence[Any], settings: RunSettings) -> list[RuleSite]:
    """A small program is its own seed. So is one with modules, whose passes may need to see them."""
    with journal.visiting(0):
        program = duplicate(journal.program)
    program.samples = list(arguments)
    size = operator_count(without_calls(program))
    has_calls = any(node.kind in CALLS for node in program.graph.walk())
    whole = [RuleSite(None, partial(_cases, program, settings))] if size <= _LARGEST_WHOLE else []
    if size <= _SMALL and not has_calls:
        return whole
    regions = _Regions(journal, program.samples, settings)
    by_rule: dict[tuple[str, bool], dict[tuple[str, ...], RuleSite]] = {}
    for rule, has_fired, position, ids in touched_operators(journal):
        kinds = tuple(sorted({journal.program.nodes[id_].kind for id_ in ids}))
        by_rule.setdefault((rule, has_fired), {}).setdefault(
            kinds, RuleSite(rule, partial(regions.around, position, ids))
        )
    rows = [[*by_rule[key].values()][:_SITES_A_RULE] for key in sorted(by_rule, key=lambda key: not key[1])]
    return [*whole, *filter(None, (site for column in zip_longest(*rows) for site in column))][:_MOST_SITES]


def rule_of(journal: Journal, step: Step) -> str:
    """A pass that names no rules may have many, so its steps are told apart by their operators."""
    subject = journal.program.nodes.get(step.subject) if step.inferred and step.subject is not None else None
    return f"{step.rule} at {label(subject)}" if subject and label(subject) not in step.rule else step.rule


def touched_operators(journal: Journal) -> Iterator[tuple[str, bool, int, set[int]]]:
    """Each rule, whether it fired, the position before it did, and the operators that it touched."""

    def operators(ids: set[int | None]) -> set[int]:
        nodes = (journal.program.nodes[id_] for id_ in ids if id_ is not None and id_ in journal.program.nodes)
        return {node.id for node in nodes if is_operator(node) and node.kind not in ("prim::Param", "prim::Return")}

    for position, step in enumerate(journal.steps):
        touched = step.touched()
        if ids := operators({step.subject, *touched.removed}) or operators({*touched.changed}):
            yield rule_of(journal, step), True, position, ids
    for refusal in (refusal for run in journal.passes for refusal in run.refusals):
        if ids := operators({refusal.subject}):
            yield refusal.rule, False, refusal.position, ids


class _Regions:
    def __init__(self, journal: Journal, arguments: list[Any], settings: RunSettings) -> None:
        self._journal, self._arguments, self._settings = journal, arguments, settings
        self._last: tuple[int, Program, dict[int, int], Cutter] | None = None

    def around(self, position: int, ids: set[int]) -> Iterator[Case]:
        """Cut from the program as loaded if the nodes are there, since that is what a user would give the passes."""
        with self._journal.visiting(0):
            is_original = all(self._journal.program.nodes[id_].alive for id_ in ids)
        program, copies, cutter = self._at(0 if is_original else position)
        choices = set(cutter.nodes)
        near = {top_level(program.nodes[copies[id_]]) for id_ in ids if id_ in copies} & choices
        for with_users in (False, True, True, True):
            if any(node.kind.startswith("inspector::") for node in near):
                return  # An observer is a pipeline's own marker, which no program that is given to one has.
            if near and len(near) <= _LARGEST_REGION:
                with suppress(CannotCut):
                    yield from _cases(cutter.piece(near, only_ends=False), self._settings)
            wider = {value.node for node in near for inner in node.walk() for value in inner.inputs}
            wider |= {top_level(user) for node in near for value in node.outputs for user in value.users if with_users}
            near |= wider & choices

    def _at(self, position: int) -> tuple[Program, dict[int, int], Cutter]:
        """Only the last is kept, as a cutter holds every value of a run."""
        if self._last is None or self._last[0] != position:
            with self._journal.visiting(position):
                flat = flatten(self._journal.program)
                program = duplicate(flat.program, [flat.program.graph])
            program.samples = self._arguments
            copies = {site[-1]: node.id for site, node in flat.nodes.items()}
            self._last = position, program, copies, Cutter(program, self._settings)
        return self._last[1:]


def site_in(case: Case, rule: str, ids: set[int], settings: RunSettings) -> RuleSite:
    """Where a rule fired or declined in a case that is larger than it need be."""
    program = program_of(case)
    return RuleSite(rule, partial(_Regions(Journal(program), program.samples or [], settings).around, 0, ids))


def generated(seed: int, is_straight: bool, settings: RunSettings) -> Case:
    """It raises `Invalid` if the program does."""
    chance = Random(seed)
    program = load_text((generator.straight_source if is_straight else generator.random_source)(seed))
    samples = generator.straight_arguments(seed) if is_straight else chance.choice(generator.random_arguments(seed))
    program.samples, program.sources, role = samples, {}, chance.choice(list(Role))
    case = case_of(program)
    weights = [value for value in case.program.arguments if is_straight and value.base_name in generator.WEIGHTS]
    case.roles |= {value.id: role for value in weights if role is not Role.INPUT}
    case.typing = chance.choice(list(Typing))
    case = varied(case, (), settings)
    case.seed = None
    return case


def _cases(program: Program, settings: RunSettings) -> Iterator[Case]:
    """The program as a case: first with small sizes, if it is large and can have them, and then as it is."""
    try:
        case = traced(case_of(program), settings)
    except Invalid:
        return
    if sum(case.held[value.id].numel for value in case.tensors) > _QUICK_ELEMENTS * len(case.tensors):
        small = _shrunk(case, settings)
        if small is not case:
            yield small
    yield case


def _shrunk(case: Case, settings: RunSettings) -> Case:
    """Each large size in turn. Sizes that differ stay different, and multiples follow if that is what runs."""
    small, failed = case, set[int]()
    while (
        large := {size for leaf in small.leaves for size in small.held[leaf.id].sizes if size > 2 * _SMALL_SIZE}
        - failed
    ):
        size = min(large)
        taken = {each for leaf in small.leaves for each in small.held[leaf.id].sizes}
        free = [each for each in (_SMALL_SIZE, 12, 6, 16, 10, 14) if each not in taken] or [_SMALL_SIZE]
        failed.add(size)
        for new, with_multiples in ((free[0], False), (free[0], True), (_SMALL_SIZE * 2, True)):
            with suppress(Invalid):
                small = varied(small, [resizing("", "", {size: new}, with_multiples, size)], settings)
                small.seed, small.changes = None, ()
                break
    return small


def case_of(program: Program) -> Case:
    """A copy of a program with samples, in the form of a case that has not been run."""
    program = duplicate(program)
    editor, block = Editor(program), program.graph.block
    declared = [type_ for argument in program.arguments for type_ in types.tensors_in(argument.type)]
    program.samples, program.guards, program.notices = list(program.samples or ()), (), []
    if len(block.results) == 1 and (built := block.results[0].node).kind == "prim::TupleConstruct":
        editor.set_results(block, built.inputs)
        if not built.output.uses:
            editor.remove(built)
    roles = _lift_tensors(editor)
    if not block.results and program.arguments:
        editor.set_results(block, program.arguments[:1])
    for value in [value for graph in program.functions.values() for node in graph.walk(True) for value in node.outputs]:
        editor.set_type(value, types.unshaped(value.type))
    return Case(program, roles, _typing(declared))


def _typing(declared: Sequence[types.TensorType]) -> Typing:
    if all(each.sizes is None for each in declared):
        return Typing.NOTHING
    if any(each.sizes and None in each.sizes for each in declared):
        return Typing.RANKS
    return Typing.LAYOUTS if any(each.strides for each in declared) else Typing.SIZES


def _lift_tensors(editor: Editor) -> dict[int, Role]:
    """Make arguments of the tensor constants and, where the module is only read, of its weights."""
    program, roles, lifted = editor.program, dict[int, Role](), dict[int, Value]()
    assert program.samples is not None
    reads = _attribute_reads(program)
    constants = {node: node.output.constant for node in program.graph.walk() if node.kind == "prim::Constant"}
    for node, held in reversed((constants | reads).items()):
        editor.cursor = node
        if isinstance(held, Tensor) and not held.quantizer:
            if id(held) not in lifted:
                name = node.output.base_name or "c"
                lifted[id(held)] = value = editor.add_parameter(program.graph.block, types.TENSOR, name)
                program.samples.append(held)
                roles[value.id] = Role.WEIGHT if node in reads else Role.CONSTANT
            editor.replace(node, lifted[id(held)])
        elif node in reads:
            editor.replace(node, editor.constant(held, node.output.type)) if node.output.uses else editor.remove(node)
    if program.root is not None and not program.graph.parameters[0].uses:
        editor.remove_output(program.graph.parameters[0])
        program.root, program.objects, program.classes = None, {}, {}
        program.functions = {program.entry: program.graph}
    return roles


def _attribute_reads(program: Program) -> dict[Node, Any]:
    """What each read of the module gives; none if the program does anything else with a module, list or dict of it."""
    if program.root is None:
        return {}
    held: dict[Value, Any] = {program.graph.parameters[0]: program.root}
    for node in program.graph.walk(ends=True):
        if node.kind == "prim::GetAttr" and isinstance(owner := held.get(node.inputs[0]), Object):
            held[node.output] = slot = owner.slots.get(node.attributes["name"])
            if isinstance(slot, list | dict) or (isinstance(slot, tuple) and tensors_in(slot)):
                return {}
        elif node.kind in CALLS or any(
            isinstance(each := held.get(v), Object) and not each.is_native for v in node.inputs
        ):
            return {}
    return {value.node: slot for value, slot in held.items() if value.node.kind == "prim::GetAttr"}
