"""A program's drawing through time: what is open, the present scene, and where a site is shown in it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from inspector.ir.graph import CALLS, Block, Node, Site
from inspector.ir.journal import Step
from inspector.ir.program import Program, call_arguments
from inspector.layout.folding import Folding, handle
from inspector.layout.frames import MAY_BE_LITERAL, Frame
from inspector.layout.items import Item, Kind
from inspector.layout.nesting import draw
from inspector.layout.outline import Outliner
from inspector.layout.scene import Scene


class Diagram:
    """Change `folding` or `only`, or call `follow`, and then `arrange`."""

    def __init__(self, program: Program, folding: Folding | None = None) -> None:
        self.program = program
        self.only: set[Hashable] | None = None
        """The keys of the items to keep, when the rest is hidden."""
        self._outliner = Outliner(program)
        self._items: dict[Site, Item] = {}
        self._boxes: dict[Item, Item] = {}
        self._indexed: Item | None = None
        """The root that those two are about."""
        self._calls: dict[Block | None, list[Site]] | None = None
        self.root = self._outliner.outline()
        self.folding = folding or Folding.at_first(self.root)
        self.arrange()

    def follow(self, steps: Sequence[Step]) -> None:
        """Catch up with steps that were applied or reverted."""
        self._outliner.forget(steps)
        self.root = self._outliner.outline()
        self._calls = None

    def arrange(self) -> None:
        root = self.root if self.only is None else _pruned(self.root, self.only)
        self.scene = Scene(draw(root or replace(self.root, children=()), self.folding))

    def item_at(self, site: Site) -> Item | None:
        """The item for a node, open or not. For a literal it is its first user, and for a value its maker."""
        return next(iter(self.hosts(site)), None)

    def hosts(self, site: Site) -> list[Item]:
        """The items that show a node: one, or for a literal all that use it."""
        self._index()
        if site in self._items:
            return [self._items[site]]
        program = self.program
        found: dict[Item, None] = {}
        if site[-1] in program.values:
            site = (*site[:-1], program.values[site[-1]].node.id)
        pending = [site]
        for site in pending:
            node = program.nodes.get(site[-1])
            if site in self._items:
                found[self._items[site]] = None
            elif node is None or not node.alive:
                continue
            elif node.kind in MAY_BE_LITERAL:
                pending += self._users(site[:-1], node)
            elif owner := node.parent.id if node.parent else None:
                pending.append((*site[:-1], owner))
            elif len(site) > 1:
                pending.append(site[:-1])
        return list(found)

    def showing(self, node: Node) -> list[Item]:
        """The items that show a node, in every call of its graph."""
        if self.is_in_entry(node):
            return self.hosts((node.id,))
        self._index()
        if self._calls is None:
            self._calls = {}
            for site in self._items:
                self._calls.setdefault(self._callee_block(site), []).append(site)
        calls = self._calls.get(list(node.ancestors())[-1].block, [])
        return [item for call in calls for item in self.hosts((*call, node.id))]

    def _is_alive(self, node: int) -> bool:
        return node in self.program.nodes and self.program.nodes[node].alive

    def _callee_block(self, site: Site) -> Block | None:
        node = self.program.nodes.get(site[-1])
        callee = self.program.callee(node) if node and node.kind in CALLS else None
        return callee.block if callee else None

    def is_in_entry(self, node: Node) -> bool:
        return list(node.ancestors())[-1].block is self.program.graph.block

    @property
    def frame(self) -> Frame:
        return self._outliner.frame

    def renamed(self, site: Site, steps: Sequence[Step]) -> Site:
        """Where a node is after steps, in either direction, that may have inlined the call around it."""
        inlinings = [step for step in steps if step.copied and step.subject in self.program.nodes]
        for step in sorted(inlinings, key=lambda step: step.copied[0][1]):
            if len(site) > 1 and site[0] == step.subject and not self._is_alive(site[0]):
                copy = dict(step.copied).get(site[1])
                site = site if copy is None else (copy, *site[2:])
        for step in sorted(inlinings, key=lambda step: -step.copied[0][1]):
            call = self.program.nodes[step.subject or 0]
            if call.kind in CALLS and not self._is_alive(site[0]):
                site = next(((call.id, old, *site[1:]) for old, new in step.copied if new == site[0]), site)
        return site

    def _users(self, calls: Site, literal: Node) -> list[Site]:
        """Where a literal is written: in its users, or in the callees that they hand it to."""
        found = []
        pending = [(calls, value) for value in literal.outputs]
        for calls, value in pending:
            for user in sorted(value.users, key=lambda user: user.id):
                callee = self.program.callee(user) if user.kind in CALLS else None
                if callee and value is not user.inputs[0] and (*calls, user.id) in self._items and len(pending) < 1000:
                    pairs = zip(call_arguments(user), callee.parameters, strict=False)
                    pending += [((*calls, user.id), inner) for outer, inner in pairs if outer is value]
                else:
                    found.append((*calls, user.id))
        return found

    def boxes_around(self, item: Item) -> list[Item]:
        """From the inside out, whether they are open or not."""
        self._index()
        boxes = []
        while item in self._boxes:
            boxes.append(item := self._boxes[item])
        return boxes

    def index_of(self, item: Item) -> int | None:
        """Where an item is in the scene; if it is in a closed box, where that is."""
        by_key = self.scene.by_key
        if item.key in by_key:
            return by_key[item.key]
        index = next((by_key[box.key] for box in self.boxes_around(item) if box.key in by_key), None)
        return None if index is None or self.scene.is_box[index] else index

    def locate(self, site: Site) -> int | None:
        item = self.item_at(site)
        return self.index_of(item) if item else None

    def closed_around(self, items: Iterable[Item]) -> set[Hashable]:
        """The handles of the boxes that hide these items."""
        return {handle(box) for item in items for box in self.boxes_around(item) if not self.folding.is_open(box)}

    def _index(self) -> None:
        """A box that was there before has all the same contents, so only the others are gone through."""
        if self._indexed is self.root:
            return
        new, kept = [self.root], set[Item]()
        for box in new:
            inner = [child for child in box.children if child.children]
            kept.update(child for child in inner if child in self._boxes)
            new += [child for child in inner if child not in kept]
        gone = [self._indexed] if self._indexed else []
        for box in gone:
            gone += [child for child in box.children if child.children and child not in kept]
            for child in box.children:
                self._boxes.pop(child, None)
            for site, child in box.sites().items():
                if self._items.get(site) is child:
                    del self._items[site]
        for box in new:
            self._boxes.update(dict.fromkeys(box.children, box))
            self._items.update(box.sites())
        self._indexed = self.root


def _pruned(item: Item, keep: set[Hashable]) -> Item | None:
    """The tree with only the kept items and the boxes around them, and only the wires between those."""
    kept = _filtered(item, keep)
    if kept is None:
        return None
    made = {wire for inner in kept.walk() for wire in inner.outputs}
    return _rewired(kept, made, set())


def _filtered(item: Item, keep: set[Hashable]) -> Item | None:
    if item.key in keep:
        return item
    children = tuple(filter(None, (_filtered(child, keep) for child in item.children)))
    if not children:
        return None
    inside = {wire for child in children for wire in child.outputs}
    pairs = [(out, wires) for out, wires in zip(item.outputs, item.results, strict=True) if inside.intersection(wires)]
    outputs, results = tuple(out for out, _ in pairs), tuple(wires for _, wires in pairs)
    return replace(item, children=children, outputs=outputs, results=results, inputs=())


def _rewired(item: Item, made: set[Site], wanted: set[Site]) -> Item:
    """Drop the wires that come from or lead to what is hidden. `wanted` gathers those in use, from the end up."""
    pairs = [(out, wires) for out, wires in zip(item.outputs, item.results, strict=False) if out in wanted]
    copy = replace(item, inputs=tuple(wire for wire in item.inputs if wire in made))
    if item.children or item.kind is Kind.BRANCH:
        results = [tuple(wire for wire in wires if wire in made) for _, wires in pairs]
        wanted.update(wire for wires in results for wire in wires)
        copy.outputs = tuple(out for out, _ in pairs)
        copy.enclose([_rewired(child, made, wanted) for child in reversed(item.children)][::-1], results)
    wanted.update(copy.inputs)
    return copy
