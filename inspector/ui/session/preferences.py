"""What the window remembers between runs."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

_MOST_RECENT = 8


class Preferences:
    """The theme, the recent files and the layout, kept in an INI file."""

    def __init__(self, file: Path | None = None) -> None:
        """Without a file, the user's own."""
        ini = QSettings.Format.IniFormat
        self._settings = (
            QSettings(str(file), ini) if file else QSettings(ini, QSettings.Scope.UserScope, "pass-inspector", "window")
        )

    @property
    def theme(self) -> str:
        """`light`, `dark` or `system`."""
        return str(self._settings.value("theme", "system"))

    @theme.setter
    def theme(self, name: str) -> None:
        self._settings.setValue("theme", name)

    @property
    def recent(self) -> list[Path]:
        """The latest first, and only those that are still there."""
        paths = map(Path, filter(None, str(self._settings.value("recent", "")).split("\0")))
        return [path for path in paths if path.is_file()]

    def add_recent(self, path: Path) -> None:
        paths = list(dict.fromkeys([path.absolute(), *self.recent]))
        self._settings.setValue("recent", "\0".join(map(str, paths[:_MOST_RECENT])))

    def layout(self, name: str) -> QByteArray:
        saved = self._settings.value(f"layout/{name}")
        return saved if isinstance(saved, QByteArray) else QByteArray()

    def save_layout(self, name: str, state: QByteArray) -> None:
        self._settings.setValue(f"layout/{name}", state)
        self._settings.sync()
