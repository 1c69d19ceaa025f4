"""What a command may act on."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from inspector.ui.controllers.breakpoints import Breaks
from inspector.ui.controllers.files import Files
from inspector.ui.controllers.player import Player
from inspector.ui.controllers.plugins import Plugins
from inspector.ui.controllers.probe import Probe
from inspector.ui.controllers.saving import Saving
from inspector.ui.controllers.tutor import Tutor
from inspector.ui.session.preferences import Preferences
from inspector.ui.session.session import Session
from inspector.ui.shell.workbench import Workbench
from inspector.ui.views.search_box import SearchBox


@dataclass(frozen=True)
class Parts:
    """The session, views and controllers that the rows of the table of actions use."""

    window: QWidget
    """The parent of dialogs."""
    session: Session
    preferences: Preferences
    workbench: Workbench
    search: SearchBox
    files: Files
    saving: Saving
    player: Player
    breaks: Breaks
    plugins: Plugins
    tutor: Tutor
    probe: Probe
    choose_theme: Callable[[str], None]
    escape: Callable[[], None]
    show_palette: Callable[[], None]
    show_shortcuts: Callable[[], None]
