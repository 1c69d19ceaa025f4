"""Panels made of a page of rich text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer, QUrl, SignalInstance
from PySide6.QtGui import QImage, QPalette, QResizeEvent, QTextDocument, QTextOption
from PySide6.QtWidgets import QLayout, QSizePolicy, QTextBrowser, QWidget

from inspector.analysis.explanation import label
from inspector.ir.graph import Node, Site
from inspector.ir.tensor import Array
from inspector.ui.controllers.names import show_touched, show_value
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets import markup
from inspector.ui.widgets.basic import column
from inspector.ui.widgets.markup import Html
from inspector.workspace.tensors.subjects import Subject

_MARGIN, _MOST_NODES = 10, 8
_PLAIN_WORDS = frozenset({"all", "any", "cpu", "cuda", "float", "int", "size", "sum", "to", "type", "view", "where"})
"""Operators whose names are everyday words in a reason. They are links only at its start."""
_FATES = ("added", "changed", "removed")
_NAME = re.compile(r"((?<!\w)%?\w+(?:(?:\.|::)\w+)*)")
CHART_HEIGHT = 215
"""What a panel with a plot asks for."""


class PagePanel(Panel):
    """A panel that is one page of rich text, with links and heat maps. A subclass defines `page`."""

    margin = _MARGIN
    fits_page = False
    """It asks for as much height as its page has."""

    def __init__(self, session: Session, *signals: SignalInstance) -> None:
        super().__init__(session, *signals)
        self.browser = QTextBrowser(openLinks=False)
        self.browser.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.browser.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.browser.anchorClicked.connect(self._follow)
        self.setLayout(column(self.browser))
        self.setFocusProxy(self.browser)
        self._targets: list[Callable[[], object]] = []
        self._pictures = 0

    def page(self) -> Iterable[Html]:
        raise NotImplementedError

    def refresh(self) -> None:
        document, scrolled = self.browser.document(), self.browser.verticalScrollBar().value()
        document.clear()
        document.setDocumentMargin(self.margin)
        document.setDefaultStyleSheet(markup.sheet(self.session.theme))
        self._targets, self._pictures = [], 0
        document.setHtml(markup.join(self.page()))
        self.browser.verticalScrollBar().setValue(scrolled)
        if self.fits_page:
            self.needs_changed.emit()

    def wanted_height(self) -> int:
        return round(self.browser.document().size().height()) if self.fits_page else super().wanted_height()

    @property
    def room(self) -> int:
        """The width for content, with or without a scroll bar."""
        return max(self.width() - 2 * _MARGIN - 12, 120)

    def link(self, text: str, target: Callable[[], object]) -> Html:
        self._targets.append(target)
        return markup.tag("a", text, href=f"target:{len(self._targets) - 1}")

    def node_link(self, text: str, site: Site) -> Html:
        return self.link(text, partial(self.session.select, site))

    def step_link(self, text: str, position: int) -> Html:
        return self.link(text, partial(self.session.seek, position))

    def linked(
        self, text: str, names: Mapping[str, Callable[[], object]] | None = None, position: int | None = None
    ) -> Html:
        """Text in which each `%value` is a link, as is each word that `names` has a target for."""
        parts: list[str] = _NAME.split(text)
        for index in range(1, len(parts), 2):
            word = parts[index]
            if names and word in names and (word not in _PLAIN_WORDS or (text.startswith(word) and index == 1)):
                parts[index] = self.link(word, names[word])
            elif word.startswith("%"):
                parts[index] = self.link(word, partial(show_value, self.session, word[1:], position))
        return markup.join(parts)

    def names_in(self, number: int) -> dict[str, Callable[[], object]]:
        """The modules and operators of the nodes that a step touched, for `linked`. Its subject wins a tie."""
        subject, nodes = self.session.work.journal.step(number).subject, [node for node, _ in self._touched(number)]
        return {
            name: partial(show_touched, self.session, node.id, number)
            for node in sorted(nodes, key=lambda node: (node.id == subject, -node.id))
            for name in (node.origin.scope, label(node), node.kind)
        }

    def touched_links(self, number: int) -> Iterator[Html]:
        """A link for each node that a step touched, with what became of it."""
        nodes = self._touched(number)
        for node, what in nodes[:_MOST_NODES]:
            link = self.link(label(node), partial(show_touched, self.session, node.id, number))
            yield markup.join([link, markup.span(what, what)], "&nbsp;")
        if len(nodes) > _MOST_NODES:
            yield markup.span(f"and {len(nodes) - _MOST_NODES:,} more", "muted")

    def _touched(self, number: int) -> list[tuple[Node, str]]:
        """Constants are left out, unless there is nothing else."""
        from inspector.debug.graph_diff.contents import OPERANDS

        work = self.session.work
        known, kinds = work.program.nodes, zip(work.journal.step(number).touched(), _FATES, strict=True)
        nodes = [(known[id_], what) for ids, what in kinds for id_ in sorted(ids) if id_ in known]
        return [pair for pair in nodes if pair[0].kind not in OPERANDS] or nodes

    def tensor_link(self, text: str, entry: str, subject: Subject | None = None) -> Html:
        return self.link(text, partial(self.session.tensor_wanted.emit, subject, entry))

    def heat_map(self, values: Array, magnitude: float, width: int, height: int, positive: str = "") -> Html:
        from inspector.ui.charts.thumbnail import heat_map

        ratio = self.devicePixelRatioF()
        image = heat_map(values, magnitude, self.session.theme, round(width * ratio), round(height * ratio), positive)
        return self.picture(image, width, height)

    def picture(self, image: QImage, width: int, height: int) -> Html:
        self._pictures += 1
        name = f"picture:{self._pictures}"
        self.browser.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        return Html(f'<img src="{name}" width="{width}" height="{height}">')

    def _follow(self, url: QUrl) -> None:
        # After the click has been handled, as the target may run an event loop in which this page is replaced.
        target = self._targets[int(url.path())]
        QTimer.singleShot(0, self, lambda: target())

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._pictures and event.size().width() != event.oldSize().width():
            self.invalidate()


class PlotPanel(PagePanel):
    """A page with plots beside it."""

    margin = 6

    def arrange(self, layout: QLayout) -> None:
        """Show a layout that holds `browser`. It gives way in a small dock, and never widens the window."""
        content = QWidget(autoFillBackground=True)
        content.setBackgroundRole(QPalette.ColorRole.Base)
        content.setLayout(layout)
        content.setMinimumSize(1, 1)
        self.browser.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        if outer := self.layout():
            outer.addWidget(content)

    def sizeHint(self) -> QSize:
        return QSize(280, CHART_HEIGHT)
