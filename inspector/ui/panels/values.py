"""Every intermediate value against its twin in the eager run, linked both ways with the graph."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QComboBox

from inspector.debug.values.layer_noise import Row, layer_noise, worst_first
from inspector.errors import counted
from inspector.ir.graph import Site
from inspector.ui.panels.value_table import ValueTable
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import ElidedLabel, column, link, named, row
from inspector.ui.widgets.markup import sentence, tooltip
from inspector.workspace.engine.sites import maker_of
from inspector.workspace.overlays.divergence import Values, fetch, list_values

_VIEWS: dict[str, Callable[[Sequence[Row]], list[Row]]] = {
    "Worst first": worst_first,
    "By layer": layer_noise,
    "As computed": lambda rows: [each for each in rows if each.paired],
    "Not paired": lambda rows: [each for each in rows if not each.paired],
}


class ValuesPanel(Panel):
    """While it is in view, it compares each step that the user stops at."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved)
        self._query: Query[Values] = self.query("Comparing every value")
        self.view, self.caption, self.table = named(QComboBox(), "Rows"), ElidedLabel("muted"), ValueTable()
        self.view.addItems(list(_VIEWS))
        self.again, self.first = link("Run", self._ask), link("First to diverge", self._go_to_first)
        self.opener = link("Open the pair", self._open)
        bar = row(self.view, self.caption, self.again, self.first, self.opener, spacing=10)
        bar.setContentsMargins(6, 2, 10, 2)
        self.setLayout(column(bar, self.table))
        self.setFocusProxy(self.table)
        self._values: Values | None = None
        self._listed: object = None
        self._is_following = False
        self.view.activated.connect(self._choose_view)
        self.table.horizontalHeader().sortIndicatorChanged.connect(self._list)
        self.table.selectionModel().currentRowChanged.connect(self._select_node)
        self.table.activated.connect(self._open)
        session.selected.connect(self._select_row)

    def sizeHint(self) -> QSize:
        return QSize(280, 220)

    def refresh(self) -> None:
        query = self._query
        query.ask(list_values, self.session.work.journal.position)
        self._values, is_running = query.answer, query.is_pending
        if self._listed != (id(self._values), self.session.theme):
            self._listed = id(self._values), self.session.theme
            self._list()
        self.again.setVisible(not is_running and not self._values)
        self.first.setVisible(bool(self._values and self._values.first))
        if self._values:
            text = _summary(self._values)
        elif is_running:
            text = "Running both programs…"
        else:
            text = sentence(query.failure.message) if query.failure else "The comparison was cancelled."
        self.caption.setText(text)
        self.caption.setToolTip(tooltip(text))

    def _ask(self) -> None:
        self._query.ask_afresh(list_values, self.session.work.journal.position)

    def _choose_view(self) -> None:
        self.table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._list()

    def _list(self) -> None:
        model, values = self.table.values, self._values
        model.first, model.theme = values.first if values else None, self.session.theme
        model.show_rows(self.table.sorted(_VIEWS[self.view.currentText()](values.rows if values else [])))
        self.table.setColumnHidden(1, not any(each.layer for each in model.rows))
        self.table.scrollToTop()
        self._select_row()

    def _node(self, chosen: Row) -> Site | None:
        """Before the first step, the rows are those of the last, and lead to the values that they stand for."""
        work = self.session.work
        if work.journal.position:
            return maker_of(work.program, chosen.site)
        return maker_of(work.program, chosen.paired.eager_site) if chosen.paired else None

    def _select_node(self) -> None:
        chosen = self.table.current
        self.opener.setEnabled(bool(chosen and chosen.paired))
        if chosen and not self._is_following and (site := self._node(chosen)):
            self.session.select(site)

    def _select_row(self) -> None:
        site, chosen = self.session.work.selection.site, self.table.current
        if chosen and self._node(chosen) == site:
            return
        rows = enumerate(self.table.values.rows if site else [])
        found = next((index for index, each in rows if self._node(each) == site), -1)
        self._is_following = True
        self.table.setCurrentIndex(self.table.values.index(found, 0))
        self._select_node()
        self._is_following = False

    def _go_to_first(self) -> None:
        if first := self._values and self._values.first:
            if not any(each is first for each in self.table.values.rows):
                self.view.setCurrentIndex(0)
                self._choose_view()
            self.table.selectRow(self.table.values.rows.index(first))

    def _open(self) -> None:
        chosen = self.table.current
        if self._values and chosen and chosen.paired:
            self.session.results.pair.ask_afresh(fetch, self._values.position, chosen)
            self.session.show_panel("pair")


def _summary(values: Values) -> str:
    paired = sum(each.paired is not None for each in values.rows)
    text = f"Step {values.position:,}: {counted(paired, 'pair')}, {len(values.rows) - paired:,} not paired"
    return (
        f"{text}. The run raised: {values.stopped}" if values.stopped else text + "; none diverges" * (not values.first)
    )
