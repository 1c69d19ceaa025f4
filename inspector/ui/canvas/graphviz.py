"""What a look adds to a scene, in Graphviz's terms."""

from inspector.layout.export import Aside, Styling
from inspector.layout.scene import Scene
from inspector.ui.canvas.changes import Change
from inspector.ui.canvas.look import Look
from inspector.ui.widgets.theme import mix

_TINT = 0.3


def styling(scene: Scene, look: Look) -> Styling:
    theme = look.theme
    style = Styling(
        graph={"bgcolor": theme.canvas, "fontcolor": theme.text, "color": theme.node_border},
        node={"style": "rounded,filled", "fillcolor": theme.node, "color": theme.node_border, "fontcolor": theme.text},
        edge={"color": theme.edge, "fontcolor": theme.muted},
    )
    for index in range(1, len(scene.drawings)):
        item = scene.item(index)
        if not scene.is_box[index] and (swatch := look.swatch_of(item)):
            mark = look.mark_of(item)
            style.items[index]["fillcolor"] = mix(theme.node, theme.color(swatch), _TINT).name()
            style.notes[index].append(f"[{mark.badge if mark and mark.swatch == swatch else swatch.label}]")
    for index, change in look.marks.changes.items():
        style.items[index] |= {"color": look.color_of(change), "penwidth": "2"}
        style.notes[index].append(f"{change.value} {change.name.lower()}")
    for index, count in look.marks.inside.items():
        style.notes[index].append(f"{Change.CHANGED.value} {count} inside")
    gone = {"style": "rounded,dashed", "color": theme.removed, "fontcolor": theme.removed}
    for ghost in look.marks.ghosts:
        style.asides.append(Aside(ghost.beside, f"{Change.REMOVED.value} {ghost.card.title}", gone))
    style.links = [(source, target, link.label) for source, target, link in look.placed.links]
    return style
