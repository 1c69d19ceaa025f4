"""What panels have in common: each redraws itself from the session, and only while it is in view."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer, QUrl, SignalInstance
from PySide6.QtGui import QImage, QPalette, QResizeEvent, QShowEvent, QTextDocument, QTextOption
from PySide6.QtWidgets import QLayout, QSizePolicy, QTextBrowser, QWidget

from inspector.ir.graph import Site
from inspector.ir.tensor import Array
from inspector.ui.charts.thumbnail import heat_map
from inspector.ui.session.session import Session
from inspector.ui.widgets import markup
from inspector.ui.widgets.basic import column
from inspector.ui.widgets.markup import Html
from inspector.workspace.tensors.inspecting import Subject

_MARGIN = 10
CHART_HEIGHT = 215
"""What a panel with a plot asks for."""


class Panel(QWidget):
    """A subclass names the signals that make it stale, beside a new file and a new theme, and defines `refresh`."""

    def __init__(self, session: Session, *signals: SignalInstance) -> None:
        super().__init__()
        self.session = session
        self._is_stale = True
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._refresh_if_seen)
        for signal in (session.opened, session.themed, *signals):
            signal.connect(self.invalidate)

    def refresh(self) -> None:
        """Show the session as it stands. It is called only with a file open."""
        raise NotImplementedError

    def invalidate(self) -> None:
        """Refresh once the event at hand is done with, however many signals it sends."""
        self._is_stale = True
        self._soon.start()

    @property
    def is_in_view(self) -> bool:
        # A dock behind another tab is not hidden, only moved out of the window.
        return self.isVisible() and self.mapTo(self.window(), self.rect().center()).x() >= 0

    def _refresh_if_seen(self) -> None:
        if self._is_stale and self.session.is_open and self.is_in_view:
            self._is_stale = False
            self.refresh()

    def wake(self) -> None:
        """The panel may have come into view."""
        self._soon.start()

    def showEvent(self, event: QShowEvent) -> None:
        self.wake()

    def sizeHint(self) -> QSize:
        return QSize(280, 160)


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
