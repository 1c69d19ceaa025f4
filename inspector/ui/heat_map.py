"""A tensor as a small picture."""

import numpy as np
from PySide6.QtGui import QColor, QImage

from inspector.ir.tensor import Array
from inspector.ui.theme import Theme
from inspector.workspace.statistics import as_grid


def heat_map(values: Array, magnitude: float, theme: Theme, width: int, height: int, positive: str = "") -> QImage:
    """Blue is negative and orange positive, at full strength at `magnitude`. What is not finite stands out."""
    if not values.size:
        values = np.zeros(1)
    grid = as_grid(values, height, width).astype(np.float64)
    is_finite = np.isfinite(grid)
    shares = np.clip(np.where(is_finite, grid, 0) / (magnitude or 1), -1, 1)[..., None]
    low, zero, high = map(_channels, (theme.categories[0], theme.window, positive or theme.categories[5]))
    # Weights crowd around zero, and the root spreads them over the colours.
    colors = zero + (np.where(shares < 0, low, high) - zero) * np.abs(shares) ** 0.6
    colors[~is_finite] = _channels(theme.highlight)
    pixels = colors.astype(np.uint8).tobytes()
    rows, columns = grid.shape
    return QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy().scaled(width, height)


def _channels(name: str) -> Array:
    color = QColor(name)
    return np.array([color.red(), color.green(), color.blue()], np.float64)
