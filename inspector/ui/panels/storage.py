"""The bytes that the selected tensor covers in a run, beside the other views of its storage."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter

from inspector.ir.graph import Site
from inspector.ir.tensor import Array, format_sizes
from inspector.ui.panels.base import PagePanel
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, code, join, paragraph, sentence, span, table
from inspector.workspace.engine.sites import node_at
from inspector.workspace.jobs.storage import COVERED, SHARED, UNUSED, Storages, View, map_storage

_STRIP_HEIGHT = 13


class StoragePanel(PagePanel):
    """A strip for each view of a storage, showing the bytes that it covers."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.selected, session.moved)
        self._held: list[Site] = []
        self._map: Query[Storages] = self.query("Mapping the storage", quiet=True)
        session.opened.connect(self._forget)

    def _forget(self) -> None:
        self._held = []

    def _toggle_held(self, site: Site) -> None:
        self._held = [other for other in self._held if other != site] if site in self._held else [*self._held, site]
        self.invalidate()

    def page(self) -> Iterator[Html]:
        work = self.session.work
        site, position = work.selection.site, work.journal.position
        if site is None or not node_at(work.program, site):
            yield paragraph(
                "Select a tensor to see the bytes that it covers in a run, and the views that share them.", look="muted"
            )
            return
        site = work.selection.value or site
        self._map.ask(map_storage, position, site, tuple(self._held))
        if self._map.failure:
            yield paragraph("This needs a run. ", sentence(self._map.failure.message))
        elif (result := self._map.answer) is None:
            yield paragraph("Running the program…", look="muted")
        elif not result.views:
            yield paragraph("The selected node made no tensor in the run.", look="muted")
        else:
            yield from self._storages(result)

    def _storages(self, result: Storages) -> Iterator[Html]:
        first = result.views[0]
        hold = "Let it go" if result.site in self._held else "Hold it for comparing"
        key = [
            join([self._strip([kind], 13), span(f" {text}", "caption")])
            for kind, text in ((COVERED, "covered"), (SHARED, "shared"))
        ]
        yield paragraph(
            code(first.name),
            f" lies in a storage of {first.footprint.storage_bytes:,} bytes. ",
            join([*key, self.link(hold, partial(self._toggle_held, result.site))], " &nbsp; "),
        )
        titles = ("value", "sizes / strides + offset", "bytes", "overlap", "PyTorch says", "with itself")
        yield table([[span(title, "caption") for title in titles], *(self._row(view, first) for view in result.views)])
        if result.left_out:
            yield paragraph(f"And {result.left_out:,} more views of this storage.", look="muted")

    def _row(self, view: View, first: View) -> list[str]:
        at = view.footprint
        geometry = f"{format_sizes(at.sizes)} / {','.join(map(str, at.strides))} + {at.offset}"
        elsewhere = span(" (another storage)", "caption") if at.storage != first.footprint.storage else ""
        answers = ("selected", "") if view is first else (str(view.exact), str(view.status))
        name = join([self.node_link(code(view.name), view.site), elsewhere])
        return [name, code(geometry), self._strip(view.cells, self.room // 4), *answers, view.internal]

    def _strip(self, cells: Array | list[int], width: int) -> Html:
        theme, ratio = self.session.theme, self.devicePixelRatioF()
        image = QImage(round(width * ratio), round(_STRIP_HEIGHT * ratio), QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(Qt.GlobalColor.transparent)
        colors = {UNUSED: theme.border, COVERED: theme.faint, SHARED: theme.categories[2]}
        step = image.width() / max(len(cells), 1)
        with QPainter(image) as painter:
            for index, kind in enumerate(cells):
                left, right = round(index * step), round((index + 1) * step) - (step >= 5)
                cell = QRectF(left, 0, max(right - left, 1), image.height())
                painter.fillRect(cell, QColor(colors[kind]))
                if kind == SHARED:
                    painter.fillRect(cell, QBrush(QColor(theme.base), Qt.BrushStyle.BDiagPattern))
        return self.picture(image, width, _STRIP_HEIGHT)
