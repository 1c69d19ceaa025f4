"""Pens, fills and words for painting, each made once: a frame has no time to make them again."""

from functools import cache, lru_cache

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPainter, QPen

from inspector.layout.cards import SMALL_SIZE, TITLE_SIZE, text_width
from inspector.layout.scene import Rect
from inspector.ui.widgets.theme import Theme, mix, text_font
from inspector.workspace.overlays.overlay import Swatch

NO_PEN, NO_BRUSH = QPen(Qt.PenStyle.NoPen), QBrush(Qt.BrushStyle.NoBrush)

Face = tuple[int, bool, bool]
"""Pixels, bold, italic."""

TITLE: Face = TITLE_SIZE, True, False
SMALL: Face = SMALL_SIZE, False, False
STRONG: Face = SMALL_SIZE, True, False
SLANTED: Face = SMALL_SIZE, False, True
TINY: Face = 10, True, False
LARGE: Face = 19, True, False

_SAMPLE = "conv2d layers.0 weight 64×3 Embedding"

DIMMED = 0.5
"""The opacity of what is beside the point."""


@cache
def font(face: Face) -> QFont:
    """Cards are sized without Qt, for the common faces. A wider face is set smaller, so that its words still fit."""
    expected = text_width(_SAMPLE, 100) * (1.08 if face[1] else 1)
    scale = min(expected / QFontMetricsF(text_font(100, face[1])).horizontalAdvance(_SAMPLE), 1)
    made = text_font(round(face[0] * scale), face[1])
    made.setItalic(face[2])
    # Hinted glyphs change their width with the zoom, and would spill out of their cards.
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return made


@lru_cache(maxsize=1024)
def pen(color: str, width: float = 1, dashed: bool = False) -> QPen:
    made = QPen(QColor(color), width)
    made.setCapStyle(Qt.PenCapStyle.FlatCap)
    made.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    if dashed:
        made.setDashPattern([4, 3])
    return made


@lru_cache(maxsize=1024)
def brush(color: str, pattern: Qt.BrushStyle = Qt.BrushStyle.SolidPattern) -> QBrush:
    return QBrush(QColor(color), pattern)


@lru_cache(maxsize=1024)
def blend(first: str, second: str, share: float) -> str:
    return mix(first, second, share).name()


@lru_cache(maxsize=1024)
def grey(color: str) -> str:
    """As light as the colour, for a tint on it to keep its own hue."""
    return QColor.fromHsl(0, 0, QColor(color).lightness()).name()


@lru_cache(maxsize=1024)
def swatch_color(theme: Theme, swatch: Swatch) -> str:
    return theme.color(swatch).name()


@lru_cache(maxsize=16384)
def width_of(text: str, face: Face) -> float:
    return QFontMetricsF(font(face)).horizontalAdvance(text)


@lru_cache(maxsize=4096)
def fitted(text: str, face: Face, room: float) -> str:
    if width_of(text, face) <= room:
        return text
    return QFontMetricsF(font(face)).elidedText(text, Qt.TextElideMode.ElideRight, room)


def write(painter: QPainter, x: float, middle: float, text: str, face: Face, color: str) -> float:
    """Plain text, centred on the height `middle`. Returns where it ends."""
    if text:
        painter.setFont(font(face))
        painter.setPen(pen(color))
        painter.drawText(QPointF(x, middle + face[0] * 0.35), text)
    return x + width_of(text, face)


def rounded(painter: QPainter, area: QRectF, radius: float, outline: QPen, fill: QBrush) -> None:
    painter.setPen(outline)
    painter.setBrush(fill)
    painter.drawRoundedRect(area, radius, radius)


def tag(
    painter: QPainter,
    x: float,
    middle: float,
    text: str,
    color: str,
    paper: str,
    hollow: bool = False,
    dashed: bool = True,
) -> None:
    """A few letters in a lozenge that starts at `x`."""
    area = QRectF(x, middle - 7, tag_width(text), 14)
    rounded(painter, area, 7, pen(color, 1, hollow and dashed), brush(paper if hollow else color))
    letters = color if hollow else "#10141b" if _brightness(color) > 135 else "#ffffff"
    write(painter, x + (area.width() - width_of(text, TINY)) / 2, middle, text, TINY, letters)


def bar(painter: QPainter, area: QRectF, border: QLineF, theme: Theme) -> None:
    """The ground of a bar along one of the view's edges."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.fillRect(area, brush(theme.base))
    painter.setPen(pen(theme.border))
    painter.drawLine(border)


def paint_stop(painter: QPainter, x: float, middle: float, theme: Theme, is_set: bool = True) -> None:
    """A breakpoint's dot. It is hollow where the breakpoint is somewhere inside."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(pen(theme.error, 1.5))
    painter.setBrush(brush(theme.error if is_set else theme.base))
    painter.drawEllipse(QPointF(x, middle), 3.75, 3.75)
    painter.restore()


def tag_width(text: str) -> float:
    return max(14, width_of(text, TINY) + 9) if len(text) > 1 else 14


@cache
def _brightness(color: str) -> float:
    made = QColor(color)
    return 0.3 * made.red() + 0.59 * made.green() + 0.11 * made.blue()


def area_of(rect: Rect) -> QRectF:
    return QRectF(rect[0], rect[1], rect[2] - rect[0], rect[3] - rect[1])
