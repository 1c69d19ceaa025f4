from PySide6.QtCore import QPointF


def in_view(camera, x, y):
    """Where a point of the scene is on the screen."""
    return QPointF((x - camera.window[0]) * camera.zoom, (y - camera.window[1]) * camera.zoom)
