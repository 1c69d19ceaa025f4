"""A program's drawing through time: what is open, the present scene, and where a site is shown in it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from inspector.ir.graph import CALLS, Block, Node, Site
from inspector.ir.journal import Step
from inspector.ir.program import Program, call_arguments
from inspector.layout.folding import Folding, handle
from inspector.layout.frames import MAY_BE_LITERAL, Frame
from inspector.layout.isolation import alone, pruned
from inspector.layout.items import Item, Unopened
from inspector.layout.nesting import draw
from inspector.layout.no_ops import MAY_BE_NO_OP
from inspector.layout.outline import Outliner
from inspector.layout.scene import Scene


class Diagram:
    """Change `folding`, `only` or `alone`, or call `follow`, and then `arrange`."""

    def __init__(self, program: Program, folding: Folding | None = None) -> None:
        self.program = program
        self.only: set[Hashable] | None = None
        """The keys of the items to keep, when the rest is hidden."""
        self.alone: Hashable | None = None
        """The handle of the one box to show."""
        self._outliner = Outliner(program, tidy=folding is None or folding.is_tidy)
        self._items: dict[Site, Item] = {}
        self._boxes: dict[Item, Item] = {}
        self._unopened: dict[Unopened, Item] = {}
        """The boxes whose contents are in neither of them yet."""
        self._indexed: Item | None = None
        """The root that those three are about."""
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
        if self._outliner.is_tidy != self.folding.is_tidy:
            self._outliner = Outliner(self.program, self.folding.is_tidy)
            self.follow([])
        box = self.box_alone()
        root = alone(box, self.program) if box else self.root
        shown = root if self.only is None else pruned(root, self.only)
        self.scene = Scene(draw(shown or replace(root, children=()), self.folding))

    def box_alone(self) -> Item | None:
        """None if all is shown, or if a step has removed the box."""
        if self.alone is None:
            return None
        self._index_all()
        boxes = [item for item in self._boxes if item.is_foldable and handle(item) == self.alone]
        return max(boxes, key=lambda box: box.weight, default=None)

    def item_at(self, site: Site) -> Item | None:
        """The item for a node, open or not. For a literal it is its first user, and for a value its maker."""
        return next(iter(self.hosts(site)), None)

    def hosts(self, site: Site) -> list[Item]:
        """The items that show a node: one, or for a literal all that use it. A no-op is shown by its input's maker."""
        if item := self._at(site):
            return [item]
        program = self.program
        found: dict[Item, None] = {}
        pending, seen = [site], set[Site]()
        for site in pending:
            if not self._at(site) and site[-1] in program.values:
                site = (*site[:-1], program.values[site[-1]].node.id)
            node = program.nodes.get(site[-1])
            if item := self._at(site):
                found[item] = None
            elif node is None or not node.alive or site in seen:
                continue
            elif node.kind in MAY_BE_LITERAL:
                pending += self._users(site[:-1], node)
            elif node.kind in MAY_BE_NO_OP:
                is_wired = isinstance(self.frame.resolve(node.inputs[0]), tuple)
                pending += [] if is_wired else self._users(site[:-1], node)
                pending += [(*site[:-1], node.inputs[0].id)] if is_wired or not node.outputs else []
            elif owner := node.parent.id if node.parent else None:
                pending.append((*site[:-1], owner))
            elif len(site) > 1:
                pending.append(site[:-1])
            seen.add(site)
        return list(found)

    def showing(self, node: Node) -> list[Item]:
        """The items that show a node, in every call of its graph."""
        if self.is_in_entry(node):
            return self._all_hosts((), node)
        if self._calls is None:
            self._index_all()
            self._calls = {}
            for site in self._items:
                self._calls.setdefault(self._callee_block(site), []).append(site)
        calls = self._calls.get(list(node.ancestors())[-1].block, [])
        return [item for call in calls for item in self._all_hosts(call, node)]

    def _all_hosts(self, calls: Site, node: Node) -> list[Item]:
        """A block's parameters have a pill each."""
        parameters = node.outputs if node.kind == "prim::Param" else ()
        pills = [item for value in parameters if (item := self._at((*calls, value.id)))]
        return pills or self.hosts((*calls, node.id))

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
                if callee and value is not user.inputs[0] and self._at((*calls, user.id)) and len(pending) < 1000:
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

    def _at(self, site: Site) -> Item | None:
        """The item of exactly this site. The contents of the boxes around it are made, if they have not been."""
        self._index()
        if site in self._items or not self._unopened:
            return self._items.get(site)
        for depth, id_ in enumerate(site):
            node = self.program.values[id_].node if id_ in self.program.values else self.program.nodes.get(id_)
            for around in list(node.ancestors())[::-1] if node else ():
                box = self._items.get((*site[:depth], around.id))
                if box and type(box.children) is Unopened and (depth < len(site) - 1 or around is not node):
                    box.children.made()
                    self._index()
        return self._items.get(site)

    def _index_all(self) -> None:
        self._index()
        while self._unopened:
            for contents in self._unopened:
                contents.made()
            self._index()

    def _index(self) -> None:
        """A box that was there before has all the same contents, so only the others are gone through."""
        if self._indexed is not self.root:
            new, kept = self._boxes_from(self.root)
            gone = [self._indexed] if self._indexed else []
            for box in gone:
                if type(box.children) is Unopened and box.children in self._unopened:
                    del self._unopened[box.children]
                    continue
                gone += [child for child in box.children if child.children and child not in kept]
                for child in box.children:
                    self._boxes.pop(child, None)
                for site, child in box.sites().items():
                    if self._items.get(site) is child:
                        del self._items[site]
            self._add(new)
            self._indexed = self.root
        while self._outliner.opened:
            if opened := self._unopened.pop(self._outliner.opened.pop(), None):
                self._add(self._boxes_from(opened)[0])

    def _boxes_from(self, top: Item) -> tuple[list[Item], set[Item]]:
        """The boxes in one that are not in the index, with itself; and the outermost of those that are."""
        new, kept = [top], set[Item]()
        for box in new:
            for child in box.children if box.has_contents else ():
                if child.children:
                    kept.add(child) if child in self._boxes else new.append(child)
        return new, kept

    def _add(self, boxes: list[Item]) -> None:
        for box in boxes:
            if box.has_contents:
                self._boxes.update(dict.fromkeys(box.children, box))
                self._items.update(box.sites())
            elif type(box.children) is Unopened:
                self._unopened[box.children] = box
