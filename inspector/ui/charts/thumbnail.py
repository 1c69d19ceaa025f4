"""A tensor as a small picture."""

import numpy as np
from PySide6.QtGui import QColor, QImage

from inspector.ir.tensor import Array
from inspector.ui.widgets.theme import Theme
from inspector.workspace.tensors.statistics import as_grid


def heat_map(values: Array, magnitude: float, theme: Theme, width: int, height: int, positive: str = "") -> QImage:
    grid = as_grid(values if values.size else np.zeros(1), height, width).astype(np.float64)
    return colored(grid, magnitude, theme, positive).scaled(width, height)


def colored(grid: Array, magnitude: float, theme: Theme, positive: str = "") -> QImage:
    """A pixel a cell. Blue is negative and orange positive, in full at `magnitude`. What is not finite stands out."""
    is_finite = np.isfinite(grid)
    shares = np.clip(np.where(is_finite, grid, 0) / (magnitude or 1), -1, 1)[..., None]
    low, zero, high = map(_channels, (theme.categories[0], theme.window, positive or theme.categories[5]))
    # Weights crowd around zero, and the root spreads them over the colours.
    colors = zero + (np.where(shares < 0, low, high) - zero) * np.abs(shares) ** 0.6
    colors[~is_finite] = _channels(theme.highlight)
    pixels = colors.astype(np.uint8).tobytes()
    rows, columns = grid.shape
    return QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()


def _channels(name: str) -> Array:
    color = QColor(name)
    return np.array([color.red(), color.green(), color.blue()], np.float64)
