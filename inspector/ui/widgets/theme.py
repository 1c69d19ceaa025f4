"""Colours and fonts for the whole window, light and dark.

The hues that carry meaning are mostly Okabe and Ito's, which stay apart for colour-blind readers, and each has a
pattern too. On the graph amber is a warning and nothing else, and the selection is an outline in the text's colour.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from inspector.workspace.overlays.overlay import Swatch, Tone

_SANS = ["Inter", "Segoe UI", "Helvetica Neue", "Liberation Sans", "Arial", "Noto Sans", "DejaVu Sans"]
_MONO = ["JetBrains Mono", "Cascadia Mono", "Menlo", "Consolas", "DejaVu Sans Mono", "Liberation Mono"]

_CATEGORY_PATTERNS = (
    Qt.BrushStyle.NoBrush,
    Qt.BrushStyle.BDiagPattern,
    Qt.BrushStyle.HorPattern,
    Qt.BrushStyle.VerPattern,
)
_TONE_PATTERNS = {
    Tone.UNKNOWN: Qt.BrushStyle.Dense7Pattern,
    Tone.WARNING: Qt.BrushStyle.FDiagPattern,
    Tone.ERROR: Qt.BrushStyle.DiagCrossPattern,
}


@dataclass(frozen=True, eq=False)
class Theme:
    """Colours are `#rrggbb`, so they serve QColor, style sheets and rich text alike."""

    name: str
    window: str
    base: str
    """Behind lists and text."""
    alternate: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    on_accent: str
    selection: str
    """Behind a selected row or line."""
    canvas: str
    node: str
    node_border: str
    edge: str
    added: str
    changed: str
    removed: str
    highlight: str
    good: str
    warning: str
    error: str
    categories: tuple[str, ...]
    scale: tuple[str, ...]
    families: Mapping[str, str]
    """By family of operators, as `layout.families` names them."""
    syntax: Mapping[str, str]
    """For `keyword`, `operator`, `value`, `type`, `number`, `string`, `attribute`, `comment` and `punctuation`."""

    @property
    def is_dark(self) -> bool:
        return QColor(self.window).lightness() < 128

    def color(self, swatch: Swatch) -> QColor:
        match swatch.tone:
            case Tone.CATEGORY:
                return QColor(self.categories[swatch.level % len(self.categories)])
            case Tone.SCALE:
                return QColor(self.scale[max(0, min(swatch.level, len(self.scale) - 1))])
        return QColor({Tone.UNKNOWN: self.faint, Tone.WARNING: self.warning, Tone.ERROR: self.error}[swatch.tone])

    def pattern(self, swatch: Swatch) -> Qt.BrushStyle:
        """What is hatched over the colour. Categories take a new pattern each time that the hues run out."""
        if swatch.tone is Tone.CATEGORY:
            return _CATEGORY_PATTERNS[swatch.level // len(self.categories) % len(_CATEGORY_PATTERNS)]
        return _TONE_PATTERNS.get(swatch.tone, Qt.BrushStyle.NoBrush)

    def tint(self, color: str | QColor, share: float = 0.16) -> QColor:
        """A wash of a colour that text stays readable on, as behind a line of a diff."""
        return mix(self.base, color, share)

    def palette(self) -> QPalette:
        role, palette = QPalette.ColorRole, QPalette(QColor(self.window), QColor(self.window))
        for color, roles in (
            (self.base, (role.Base, role.ToolTipBase)),
            (self.alternate, (role.AlternateBase,)),
            (self.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
            (self.faint, (role.PlaceholderText,)),
            (self.selection, (role.Highlight,)),
            (self.accent, (role.Link, role.LinkVisited, role.Accent)),
            (self.border, (role.Mid, role.Midlight)),
            (self.error, (role.BrightText,)),
        ):
            for each in roles:
                palette.setColor(each, QColor(color))
        for each in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(self.faint))
        return palette

    def apply(self, application: QApplication) -> None:
        """Fusion is the one style that follows the palette on every platform."""
        application.setStyle("Fusion")
        application.setPalette(self.palette())
        application.setFont(text_font())


def mix(first: str | QColor, second: str | QColor, share: float) -> QColor:
    """The colour that lies `share` of the way from the first to the second."""
    a, b = QColor(first), QColor(second)
    ends = ((a.red(), b.red()), (a.green(), b.green()), (a.blue(), b.blue()))
    red, green, blue = (round(start + (end - start) * share) for start, end in ends)
    return QColor(red, green, blue)


def text_font(pixels: int = 13, bold: bool = False) -> QFont:
    font = QFont(_SANS)
    font.setPixelSize(pixels)
    font.setBold(bold)
    return font


def code_font(pixels: int = 12) -> QFont:
    font = QFont(_MONO)
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPixelSize(pixels)
    return font


def system_theme() -> Theme:
    return DARK if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT


LIGHT = Theme(
    name="light",
    window="#f1f3f6",
    base="#ffffff",
    alternate="#f6f8fa",
    border="#d3d8e0",
    text="#1b2230",
    muted="#596376",
    faint="#8b94a4",
    accent="#2563eb",
    on_accent="#ffffff",
    selection="#d6e4ff",
    canvas="#fafbfd",
    node="#ffffff",
    node_border="#b9c1ce",
    edge="#7d879a",
    added="#00875f",
    changed="#5b46e0",
    removed="#c9401a",
    highlight="#a63fb0",
    good="#00875f",
    warning="#b86e00",
    error="#cf2e2e",
    categories=("#0072b2", "#009e73", "#cc79a7", "#6f5bd0", "#56b4e9", "#d55e00", "#8a9a1b", "#8c564b"),
    scale=("#7fb8d9", "#6cc0a4", "#c9c23a", "#eda12b", "#dd6320", "#b01e3c"),
    families={
        "layer": "#3b6fd4",
        "norm": "#1f9a8a",
        "activation": "#d0607e",
        "pool": "#4f9d45",
        "math": "#2f9bc4",
        "shape": "#8a8f6a",
        "quantize": "#a35cc4",
        "control": "#7a8499",
        "module": "#66748f",
        "other": "#8b94a4",
    },
    syntax={
        "keyword": "#a626a4",
        "operator": "#1d56c4",
        "value": "#1b2230",
        "type": "#0b7a75",
        "number": "#b35900",
        "string": "#2f7d32",
        "attribute": "#7a5c00",
        "comment": "#7d8696",
        "punctuation": "#596376",
    },
)

DARK = Theme(
    name="dark",
    window="#20242c",
    base="#181b21",
    alternate="#1d2128",
    border="#363c48",
    text="#e3e7ee",
    muted="#a0a9b9",
    faint="#707a8c",
    accent="#6ea8ff",
    on_accent="#0d1420",
    selection="#2b4470",
    canvas="#14171c",
    node="#242932",
    node_border="#4a5363",
    edge="#7c879b",
    added="#3ecf9a",
    changed="#a99bff",
    removed="#ff8160",
    highlight="#e08ce8",
    good="#3ecf9a",
    warning="#f0b23c",
    error="#ff6b6b",
    categories=("#3d9be0", "#1fbf92", "#dd8cba", "#a08cf5", "#8fd3f7", "#f0762b", "#b5c940", "#c49c94"),
    scale=("#4c86ad", "#45ad8c", "#c9c23a", "#eda12b", "#f0762b", "#ff5470"),
    families={
        "layer": "#6b9bf5",
        "norm": "#3cc4b2",
        "activation": "#ee8aa4",
        "pool": "#79c46d",
        "math": "#5fc0e4",
        "shape": "#aab084",
        "quantize": "#c992e6",
        "control": "#8e9cb8",
        "module": "#8e9cb8",
        "other": "#7c879b",
    },
    syntax={
        "keyword": "#d996f0",
        "operator": "#7db1ff",
        "value": "#e3e7ee",
        "type": "#56d0c4",
        "number": "#f0a860",
        "string": "#94d282",
        "attribute": "#e0c878",
        "comment": "#7a8496",
        "punctuation": "#a0a9b9",
    },
)

THEMES = {theme.name: theme for theme in (LIGHT, DARK)}
