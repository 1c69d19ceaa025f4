"""The main window. It only puts the parts together; panels and actions come from their tables."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QWidget

from inspector.ui.controllers.blame import go_to_blame
from inspector.ui.controllers.breakpoints import Breaks
from inspector.ui.controllers.files import Files
from inspector.ui.controllers.player import Player
from inspector.ui.controllers.plugins import Plugins
from inspector.ui.controllers.probe import Probe
from inspector.ui.controllers.saving import Saving
from inspector.ui.controllers.tutor import Tutor
from inspector.ui.controllers.user_numbers import offer_to_choose
from inspector.ui.controllers.view_restore import Keeper
from inspector.ui.session.preferences import Preferences
from inspector.ui.session.scratch import Scratch
from inspector.ui.session.session import Session
from inspector.ui.shell.context_menus import ContextMenus
from inspector.ui.shell.menus import Menus
from inspector.ui.shell.panel_bar import PanelBar
from inspector.ui.shell.parts import Parts
from inspector.ui.shell.toolbar import Toolbar
from inspector.ui.shell.workbench import Workbench
from inspector.ui.views.banner import Banner, FaultBanner
from inspector.ui.views.graph_view import GraphView
from inspector.ui.views.search_box import SearchBox
from inspector.ui.views.status_bar import StatusBar
from inspector.ui.widgets.basic import column
from inspector.ui.widgets.style import icon, style_sheet
from inspector.ui.widgets.theme import THEMES, system_theme

TITLE = "Pass Inspector"


def first_size(screen: QSize) -> QSize:
    """Most of the screen, but no less than the panels are laid out for and no more than the eye takes in."""
    return (screen * 0.9).expandedTo(QSize(1280, 720)).boundedTo(QSize(2200, 1300))


class Window(QMainWindow):
    """The main window. It makes the session, the controllers and the views, and gives each what it works with."""

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.setWindowTitle(TITLE)
        self.setAcceptDrops(True)
        self.setWindowIcon(icon("logo", side=64))
        self.preferences, self.session = preferences, Session(self)
        self._dress()
        session, graph, self._scratch = self.session, GraphView(self.session), Scratch()
        self.player = Player(session, self)
        self.breaks = Breaks(self, session)
        self.banner, self.faults = Banner(session), FaultBanner(session)
        self.search = SearchBox(session)
        self.saving = Saving(self, session, graph.canvas, self._scratch)
        self.files = Files(self, session, preferences, self.saving, self._scratch)
        self.plugins = Plugins(self, session, Keeper(session, graph.canvas))
        self.tutor = Tutor(self, session, self.files, self.saving, self.plugins, self.player)
        self.tutor.revised.connect(self.banner.hide)
        probe = Probe(session, self)
        controllers = {"lesson": (self.tutor,), "tensor": (probe,)}
        self.workbench = Workbench(session, graph, preferences.layout("docks"), controllers)
        parts = Parts(
            window=self,
            session=session,
            preferences=preferences,
            workbench=self.workbench,
            search=self.search,
            files=self.files,
            saving=self.saving,
            player=self.player,
            breaks=self.breaks,
            plugins=self.plugins,
            tutor=self.tutor,
            probe=probe,
            choose_theme=self.choose_theme,
            escape=self.escape,
            show_palette=self.show_palette,
            show_shortcuts=self.show_shortcuts,
        )
        self.menus = Menus(self.menuBar(), parts)
        self.toolbar = Toolbar(session, self.menus.actions, self.search)
        self.panel_bar = PanelBar(session, self.workbench, self.menus.actions)
        self.status = StatusBar(session, self.panel_bar)
        ContextMenus(session, self.workbench, self.menus.actions, self.breaks)

        self._pages = QStackedWidget()
        self._pages.addWidget(QWidget())
        self._pages.addWidget(self.workbench)
        centre = QWidget()
        centre.setLayout(layout := column(self.faults, self.banner, self._pages))
        layout.setStretchFactor(self._pages, 1)
        self.setCentralWidget(centre)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        self.toolbar.hide()
        self.status.hide()
        if not self.restoreGeometry(preferences.layout("window")):
            self.resize(first_size(self.screen().availableSize()))

        self.session.file_wanted.connect(self.files.open)
        self.search.found.connect(self.session.highlighted)
        session.results.check.answered.connect(lambda: go_to_blame(session))
        self.session.opened.connect(self._show_workbench)
        self.session.overlay_changed.connect(self._ask_for_numbers)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._dress)
        self.session.themed.emit()

    def show_start_page(self) -> None:
        """A window that opens on a file never needs it."""
        from inspector.ui.views.start_page import StartPage

        page = self.start_page = StartPage(self.preferences.recent)
        page.chosen.connect(self.files.open)
        page.browse.connect(self.files.browse)
        page.lesson_chosen.connect(self.tutor.begin)
        self._pages.setCurrentIndex(self._pages.addWidget(page))
        page.setFocus()

    def _show_workbench(self) -> None:
        self.setWindowTitle(f"{self.session.work.path.name} — {TITLE}")
        if self._pages.currentWidget() is not self.workbench:
            self.toolbar.show()
            self.status.show()
            self._pages.setCurrentWidget(self.workbench)
            self.workbench.setFocus()

    def _ask_for_numbers(self) -> None:
        offer_to_choose(self, self.session)

    def is_settled(self) -> bool:
        """Whether no job is under way or about to be."""
        return not self.session.worker.tasks and not self.workbench.graph.is_waiting

    def choose_theme(self, name: str) -> None:
        self.preferences.theme = name
        self._dress()

    def _dress(self) -> None:
        theme, application = THEMES.get(self.preferences.theme) or system_theme(), QApplication.instance()
        assert isinstance(application, QApplication)
        theme.apply(application)
        self.setStyleSheet(style_sheet(theme))
        self.session.set_theme(theme)

    def escape(self) -> None:
        """Back out of one thing, the most recent kind first."""
        field = self.search.field
        if field.hasFocus() or (field.text() and not self.banner.isVisible()):
            field.clear()
        elif self.banner.isVisible():
            self.banner.hide()
        elif self.session.is_open and self.session.work.anchor is not None:
            self.session.set_anchor(None)
        elif self.session.is_open:
            self.session.select(None)
        (self._pages.currentWidget() or self).setFocus()

    def show_palette(self) -> None:
        from inspector.ui.shell.palette import Palette

        Palette(self, self.menus.actions).show()

    def show_shortcuts(self) -> None:
        from inspector.ui.shell.palette import ShortcutSheet

        ShortcutSheet(self, self.session.theme).show()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls() or event.mimeData().hasText():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if event.source() is None:
            self.files.take(event.mimeData())

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.session.close_editors() or not self.saving.may_leave(self.close):
            event.ignore()
            return
        self.tutor.leave()
        self.preferences.save_layout("window", self.saveGeometry())
        if self.workbench.is_arranged:
            self.preferences.save_layout("docks", self.workbench.layout_state())
        self.player.stop()
        self.files.close()
        self.plugins.close()
        self.session.close()
        self._scratch.close()
