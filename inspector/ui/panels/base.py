"""Panels made of a page of rich text."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QSize, Qt, QUrl, SignalInstance
from PySide6.QtGui import QImage, QPalette, QResizeEvent, QTextDocument, QTextOption
from PySide6.QtWidgets import QLayout, QSizePolicy, QTextBrowser, QWidget

from inspector.ir.graph import Site
from inspector.ir.tensor import Array
from inspector.ui.charts.thumbnail import heat_map
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets import markup
from inspector.ui.widgets.basic import column
from inspector.ui.widgets.markup import Html
from inspector.workspace.tensors.inspecting import Subject

_MARGIN = 10
CHART_HEIGHT = 215
"""What a panel with a plot asks for."""


class PagePanel(Panel):
    """A panel that is one page of rich text, with links and heat maps. A subclass defines `page`."""

    margin = _MARGIN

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

    def tensor_link(self, text: str, entry: str, subject: Subject | None = None) -> Html:
        return self.link(text, partial(self.session.tensor_wanted.emit, subject, entry))

    def heat_map(self, values: Array, magnitude: float, width: int, height: int, positive: str = "") -> Html:
        ratio = self.devicePixelRatioF()
        image = heat_map(values, magnitude, self.session.theme, round(width * ratio), round(height * ratio), positive)
        return self.picture(image, width, height)

    def picture(self, image: QImage, width: int, height: int) -> Html:
        self._pictures += 1
        name = f"picture:{self._pictures}"
        self.browser.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        return Html(f'<img src="{name}" width="{width}" height="{height}">')

    def _follow(self, url: QUrl) -> None:
        self._targets[int(url.path())]()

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
