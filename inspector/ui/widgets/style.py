"""The look of the widgets around the canvas: a style sheet and icons, both drawn from the theme."""

from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from inspector.bundled import RESOURCES
from inspector.ui.widgets.theme import Theme, mix

_ICONS = RESOURCES / "icons"


def icon(name: str, color: str = "", disabled: str = "", side: int = 20) -> QIcon:
    """One of the bundled drawings in a colour, sharp at `side` pixels and at twice that."""
    result = QIcon()
    for ink, mode in [(color, QIcon.Mode.Normal), (disabled, QIcon.Mode.Disabled)][: 2 if disabled else 1]:
        drawing = QSvgRenderer(QByteArray(_svg(name).replace("currentColor", ink).encode()))
        for pixels in (side, 2 * side):
            result.addPixmap(_drawn(drawing, pixels), mode)
    return result


def _drawn(drawing: QSvgRenderer, side: int) -> QPixmap:
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        drawing.render(painter)
    return pixmap


@cache
def _svg(name: str) -> str:
    return (_ICONS / f"{name}.svg").read_text()


def style_sheet(theme: Theme) -> str:
    """A widget opts into a look with its `role` property."""
    line, hover = f"1px solid {theme.border}", mix(theme.window, theme.text, 0.09).name()
    banners = "".join(
        f"""QFrame[role="{level}"] {{ background: {theme.tint(color).name()}; border-left: 4px solid {color}; }}"""
        for level, color in (("note", theme.accent), ("warning", theme.warning), ("error", theme.error))
    )
    return f"""
    QMainWindow::separator {{ background: {theme.border}; width: 1px; height: 1px; }}
    QScrollArea, QTextBrowser, QTreeView {{ border: none; }}
    QMenuBar {{ background: {theme.window}; }}
    QMenuBar::item {{ padding: 3px 9px; }}
    QMenuBar::item:selected {{ background: {hover}; }}
    QToolBar {{ background: {theme.window}; border: none; border-bottom: {line}; padding: 0 6px 3px; spacing: 2px; }}
    QToolBar::separator {{ background: {theme.border}; width: 1px; margin: 5px 6px; }}
    QToolButton {{ border: 1px solid transparent; border-radius: 5px; padding: 2px; }}
    QToolButton:hover, QToolButton:checked {{ background: {hover}; }}
    QToolButton[role="tab"] {{
        color: {theme.muted}; border: none; border-top: 2px solid transparent; border-radius: 0; padding: 0 7px 2px;
    }}
    QToolButton[role="tab"]:checked {{ color: {theme.text}; background: {theme.base}; border-color: {theme.accent}; }}
    QToolButton[role="tab"]::menu-indicator {{ image: none; }}
    QToolButton:focus {{ border-color: {theme.accent}; }}
    QPushButton {{ background: {theme.base}; border: {line}; border-radius: 5px; padding: 4px 12px; }}
    QPushButton:hover, QPushButton:focus {{ border-color: {theme.accent}; }}
    *[role="primary"], *[role="primary"]:hover {{
        background: {theme.accent}; color: {theme.on_accent}; font-weight: bold; padding: 3px 8px;
    }}
    *[role="primary"]:focus {{ border-color: {theme.text}; }}
    QPushButton[role="card"] {{ border-radius: 8px; padding: 0; }}
    QPushButton[role="link"] {{
        background: none; border: 1px solid transparent; color: {theme.accent}; padding: 3px 0; text-align: left;
    }}
    QPushButton[role="link"]:disabled {{ color: {theme.faint}; }}
    QPushButton[role="link"]:hover, QPushButton[role="link"]:focus {{ text-decoration: underline; }}
    QLineEdit, QSpinBox {{ background: {theme.base}; border: {line}; border-radius: 5px; padding: 3px 5px; }}
    QSpinBox::up-button, QSpinBox::down-button {{ width: 0; border: none; }}
    QLineEdit:focus, QSpinBox:focus {{ border-color: {theme.accent}; }}
    QLabel[role="muted"] {{ color: {theme.muted}; }}
    QLabel[role="problem"] {{ color: {theme.error}; }}
    QLabel[role="heading"] {{ color: {theme.muted}; font-size: 11px; font-weight: bold; }}
    QComboBox {{ background: {theme.base}; border: {line}; border-radius: 5px; padding: 3px 8px; combobox-popup: 0; }}
    QComboBox:hover, QComboBox:focus {{ border-color: {theme.accent}; }}
    QComboBox::drop-down {{ border: none; width: 22px; }}
    QComboBox::down-arrow {{ image: url("{(_ICONS / "down.svg").as_posix()}"); width: 13px; height: 13px; }}
    QComboBox QAbstractItemView {{ border: {line}; selection-background-color: {theme.selection}; outline: none; }}
    QAbstractScrollArea::corner {{ background: {theme.base}; border: none; }}
    QTabBar {{ qproperty-drawBase: 0; }}
    QTabBar::tab {{ color: {theme.muted}; border-bottom: 2px solid transparent; padding: 5px 12px 4px; }}
    QTabBar::tab:hover {{ background: {hover}; }}
    QTabBar::tab:selected {{ color: {theme.text}; border-bottom-color: {theme.accent}; }}
    QStatusBar {{ border-top: {line}; color: {theme.muted}; }}
    QStatusBar::item {{ border: none; }}
    QProgressBar {{ background: {theme.border}; border: none; border-radius: 3px; max-height: 6px; }}
    QProgressBar::chunk {{ background: {theme.accent}; border-radius: 3px; }}
    QScrollBar {{ background: {theme.base}; border: none; }}
    QScrollBar:vertical {{ width: 11px; }}
    QScrollBar:horizontal {{ height: 11px; }}
    QScrollBar::handle {{ background: {theme.border}; border-radius: 3px; margin: 2px; }}
    QScrollBar::handle:vertical {{ min-height: 28px; }}
    QScrollBar::handle:horizontal {{ min-width: 28px; }}
    QScrollBar::handle:hover {{ background: {theme.faint}; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
    QDialog[role="popup"] {{ background: {theme.base}; border: 1px solid {theme.faint}; }}
    QDialog[role="popup"] QTreeView::item {{ padding: 3px; }}
    QToolTip {{ background: {theme.base}; color: {theme.text}; border: {line}; padding: 4px; }}
    {banners}
    """
