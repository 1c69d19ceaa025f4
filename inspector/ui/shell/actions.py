"""Every command, as one table. The menus, the toolbar, the palette and the sheet of shortcuts are made from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from inspector.ir.journal import Journal
from inspector.passes.faults import FAULTS
from inspector.ui.canvas.controls import DEPTHS
from inspector.ui.canvas.focus import Focus
from inspector.ui.canvas.widget import Canvas
from inspector.ui.controllers import blame, fuzzing, quantizing
from inspector.ui.controllers.breakpoints import Breaks
from inspector.ui.controllers.torch_compare import check_kernels, compare_with_pytorch
from inspector.ui.controllers.user_numbers import choose_numbers
from inspector.ui.panels.table import PANELS
from inspector.ui.shell.parts import Parts
from inspector.ui.views.diff_view import move_anchor, toggle_diff
from inspector.ui.views.run_settings import RunSettingsDialog
from inspector.workspace.engine import navigation
from inspector.workspace.engine.examples import EXAMPLES, Example
from inspector.workspace.lessons.bundled import bundled_titles, name_of
from inspector.workspace.overlays.colouring import OVERLAYS
from inspector.workspace.tensors.subjects import Move

T = TypeVar("T")

MENUS = ("&File", "&Passes", "&View", "&Run", "&Learn", "&Help")


def _always(parts: Parts) -> bool:
    return True


def _is_open(parts: Parts) -> bool:
    return parts.session.is_open


@dataclass(frozen=True)
class Action:
    """`menu` is one of `MENUS` without its `&`, or a submenu such as `View/Theme`. A `divided` row starts a section."""

    name: str
    menu: str
    text: str
    run: Callable[[Parts], object]
    keys: tuple[str, ...] = ()
    icon: str = ""
    enabled: Callable[[Parts], bool] = _is_open
    checked: Callable[[Parts], bool] | None = None
    divided: bool = False


def _go(name: str, text: str, key: str, target: Callable[[Journal], int], divided: bool = False) -> Action:
    def go(parts: Parts) -> None:
        parts.player.stop()
        parts.session.seek(target(parts.session.work.journal))

    def can_go(parts: Parts) -> bool:
        if not parts.session.is_open:
            return False
        journal = parts.session.work.journal
        if name.startswith(("previous", "start")):
            return journal.position > 0
        return journal.position < len(journal.steps) or (name in ("end", "next-notable") and parts.session.is_recording)

    return Action(name, "Passes", text, go, (key,), "" if name == "previous-notable" else name, can_go, divided=divided)


def _example(example: Example) -> Action:
    return Action(
        f"example:{example.name}",
        "File/Examples",
        example.title,
        lambda p: p.files.open(example.request),
        enabled=_always,
    )


def _lesson(number: int, path: Path, title: str) -> Action:
    return Action(
        f"lesson:{name_of(path)}", "Learn", f"{number}. {title}", lambda p: p.tutor.open(path), enabled=_always
    )


def _in_lesson(name: str, text: str, run: Callable[[Parts], object], *keys: str, divided: bool = False) -> Action:
    return Action(name, "Learn", text, run, keys, enabled=lambda p: p.tutor.place is not None, divided=divided)


def _export(kind: str) -> Action:
    text = f"Graph as {kind.upper()}…"
    return Action(f"export:{kind}", "File/Export", text, lambda p: p.saving.export_graph(f".{kind}"))


def _theme(name: str, text: str) -> Action:
    def is_chosen(parts: Parts) -> bool:
        return parts.preferences.theme == name

    return Action(
        f"theme:{name}", "View/Theme", text, lambda p: p.choose_theme(name), enabled=_always, checked=is_chosen
    )


def _fault(name: str) -> Action:
    def toggle(parts: Parts) -> None:
        parts.session.rerun(faults=parts.session.work.request.faults ^ {name})

    def is_on(parts: Parts) -> bool:
        return parts.session.is_open and name in parts.session.work.request.faults

    return Action(f"fault:{name}", "Passes/Known compiler bugs", name, toggle, checked=is_on)


def _overlay(name: str | None, text: str, place: int) -> Action:
    def is_chosen(parts: Parts) -> bool:
        return parts.session.is_open and parts.session.work.request.overlay == name

    keys = (f"Alt+{place}",)
    return Action(
        f"overlay:{name}", "View/Colour by", text, lambda p: p.session.set_overlay(name), keys, checked=is_chosen
    )


def _export_slide(parts: Parts, as_seen: bool) -> None:
    graph = parts.workbench.graph
    parts.saving.export_slide(as_seen, (graph.before.position, graph.before.canvas) if graph.is_split else None)


def _collapse(depth: int) -> Action:
    collapse = _on_canvas(lambda canvas: canvas.collapse_to(depth - 1))
    return Action(f"depth:{depth}", "View/Graph", f"Collapse to depth {depth}", collapse, divided=depth == 1)


def _on_canvas(act: Callable[[Canvas], T]) -> Callable[[Parts], T]:
    return lambda parts: act(parts.workbench.canvas)


def _focus(focus: Focus) -> Action:
    choose, is_chosen = _on_canvas(lambda it: it.set_focus(focus)), _on_canvas(lambda it: it.focus is focus)
    return Action(
        f"focus:{focus.name}", "View/Graph", focus.value, choose, checked=is_chosen, divided=focus is Focus.ALL
    )


def _toggle_following(canvas: Canvas) -> None:
    canvas.follow_step = not canvas.follow_step


def _show_panel(name: str, parts: Parts) -> None:
    parts.workbench.show_panel(name)
    parts.workbench.panel(name).setFocus()


def _step_run(move: Move, text: str, *keys: str) -> Action:
    return Action(f"node-{move}", "Run/Node by node", text, lambda p: p.probe.step(move), keys)


def _is_busy(parts: Parts) -> bool:
    return any(not task.quiet for task in parts.session.worker.tasks)


def _is_at_rewrite(parts: Parts) -> bool:
    return bool(parts.session.is_open and (step := parts.session.work.step) and step.is_rewrite)


def _has_steps(parts: Parts) -> bool:
    return parts.session.is_open and bool(parts.session.work.journal.steps)


def _breaking(
    name: str,
    text: str,
    key: str,
    run: Callable[[Breaks], object],
    state: Callable[[Breaks], bool | None] | None = None,
) -> Action:
    """`state` is whether the breakpoint is set, or None if there is nothing to set it on."""
    row = Action(name, "Passes/Breakpoints", text, lambda p: run(p.breaks), (key,) * bool(key))
    if state is None:
        return row
    return replace(row, enabled=lambda p: state(p.breaks) is not None, checked=lambda p: bool(state(p.breaks)))


def _stopping_play(go: Callable[[Breaks], None]) -> Callable[[Parts], object]:
    def run(parts: Parts) -> None:
        parts.player.stop()
        go(parts.breaks)

    return run


_BREAKING = (
    Action("continue", "Passes", "Continue to a breakpoint", _stopping_play(Breaks.go_on), ("F8", "C")),
    Action("continue-back", "Passes", "Back to a breakpoint", _stopping_play(Breaks.go_back), ("Shift+F8", "Shift+C")),
    _breaking("break-node", "Break on this node", "F9", Breaks.toggle_node, Breaks.is_on_node),
    _breaking("break-operator", "Break on this operator", "Shift+F9", Breaks.toggle_operator, Breaks.is_on_operator),
    _breaking("break-pass", "Break on this pass", "Ctrl+F9", Breaks.toggle_pass, Breaks.is_on_pass),
    _breaking("break-chosen", "Break on an operator…", "", Breaks.choose_operator),
    _breaking("break-none", "Remove all breakpoints", "Ctrl+Shift+F9", Breaks.clear),
)


def _edit_text(parts: Parts) -> None:
    """The source if that is in view, and otherwise the IR."""
    parts.session.edit_text("ir" if parts.workbench.docks["source"].visibleRegion().isEmpty() else "source")


def _has_plugins(parts: Parts) -> bool:
    return parts.session.is_open and bool(parts.session.plugins)


_EDITING = (
    Action("edit-pipeline", "Passes", "Edit the pipeline", partial(_show_panel, "pipeline"), ("Ctrl+E",), divided=True),
    Action("apply-next", "Passes", "Apply a pass next…", lambda p: p.session.next_pass_wanted.emit(), ("A",)),
    Action("edit-text", "Passes", "Edit the program's text", _edit_text, ("F2",)),
    Action("plugin-new", "Passes/Plugins", "New plugin from the example…", lambda p: p.plugins.start_new()),
    Action("plugin-load", "Passes/Plugins", "Load a plugin…", lambda p: p.plugins.browse()),
    Action("plugin-edit", "Passes/Plugins", "Edit the plugin", lambda p: p.plugins.edit(), enabled=_has_plugins),
    Action("plugin-again", "Passes/Plugins", "Load them again", lambda p: p.plugins.reload(), enabled=_has_plugins),
    Action("plugin-unload", "Passes/Plugins", "Unload all", lambda p: p.plugins.unload(), enabled=_has_plugins),
)

ACTIONS = (
    Action("open", "File", "Open…", lambda p: p.files.browse(), ("Ctrl+O",), "open", _always),
    *map(_example, EXAMPLES),
    Action("paste", "File", "Paste IR or source", lambda p: p.files.paste(), ("Ctrl+V",), enabled=_always),
    Action("reload", "File", "Reload", lambda p: p.files.reload(), ("Ctrl+Shift+R",), "reload"),
    Action("entry", "File", "Choose the graph…", lambda p: p.files.choose_entry()),
    Action(
        "training",
        "File",
        "Keep the saved training mode",
        lambda p: p.files.toggle_training(),
        checked=lambda p: p.session.is_open and p.session.work.request.training,
    ),
    Action("save", "File", "Save", lambda p: p.saving.save(), ("Ctrl+S",), divided=True),
    Action("save-as", "File", "Save as…", lambda p: p.saving.save_as(), ("Ctrl+Shift+S",)),
    Action("export:view", "File/Export", "This view as a slide…", partial(_export_slide, as_seen=True)),
    Action("export:step", "File/Export", "This step as a slide…", partial(_export_slide, as_seen=False)),
    *map(_export, ("png", "svg", "dot")),
    Action("export:report", "File/Export", "Report of the check as HTML…", lambda p: p.saving.export_report()),
    Action("quit", "File", "Quit", lambda p: p.window.close(), ("Ctrl+Q",), enabled=_always, divided=True),
    _go("next-step", "Next rewrite", "Right", navigation.next_step),
    _go("previous-step", "Previous rewrite", "Left", navigation.previous_step),
    _go("next-pass", "Next pass", "Down", navigation.next_pass),
    _go("previous-pass", "Previous pass", "Up", navigation.previous_pass),
    replace(
        _go("next-notable", "Next fold or failure", "N", navigation.next_notable),
        run=lambda p: p.player.go_to_notable(),
    ),
    _go("previous-notable", "Previous fold or failure", "Shift+N", navigation.previous_notable),
    _go("start", "As loaded", "Home", navigation.start, divided=True),
    _go("end", "After the last step", "End", navigation.beyond_end),
    Action(
        "play",
        "Passes",
        "Play or pause",
        lambda p: p.player.toggle(),
        ("P",),
        "play",
        _has_steps,
        lambda p: p.player.is_playing,
    ),
    *_BREAKING,
    *_EDITING,
    Action("rerun", "Passes", "Run the passes again", lambda p: p.session.rerun(), divided=True),
    Action(
        "skip",
        "Passes",
        "Leave out this rewrite, or put it back",
        lambda p: p.session.toggle_skip(),
        enabled=_is_at_rewrite,
    ),
    *map(_fault, FAULTS),
    Action(
        "diff", "Passes/Diff", "Diff two steps, or stop", lambda p: toggle_diff(p.session), ("D",), enabled=_has_steps
    ),
    Action(
        "side-by-side",
        "Passes/Diff",
        "Before and after, side by side",
        lambda p: p.workbench.graph.toggle_split(),
        ("B",),
        checked=lambda p: p.workbench.graph.is_split,
    ),
    Action(
        "diff-back",
        "Passes/Diff",
        "Second handle back",
        lambda p: move_anchor(p.session, -1),
        ("[",),
        enabled=_has_steps,
    ),
    Action(
        "diff-on",
        "Passes/Diff",
        "Second handle forward",
        lambda p: move_anchor(p.session, 1),
        ("]",),
        enabled=_has_steps,
    ),
    Action(
        "diff-next",
        "Passes/Diff",
        "Next difference",
        lambda p: p.workbench.diff.go_to_next(),
        ("Shift+D",),
        enabled=lambda p: p.workbench.diff.isVisible(),
    ),
    Action("search", "View", "Search", lambda p: p.search.begin(), ("Ctrl+F", "/"), "search"),
    Action("search-next", "View", "Next match", lambda p: p.search.advance(1), ("F3",)),
    Action("search-previous", "View", "Previous match", lambda p: p.search.advance(-1), ("Shift+F3",)),
    Action("back", "View", "Back to the last selection", lambda p: p.session.revisit(-1), ("Alt+Left",)),
    Action("forward", "View", "Forward again", lambda p: p.session.revisit(1), ("Alt+Right",)),
    Action("escape", "View", "Dismiss or deselect", lambda p: p.escape(), ("Esc",), enabled=_always),
    Action("fit", "View", "Fit the graph", _on_canvas(Canvas.fit), ("Ctrl+0",), "fit", divided=True),
    _overlay(None, "Nothing", 0),
    *(_overlay(name, row.title, place) for place, (name, row) in enumerate(OVERLAYS.items(), 1)),
    Action(
        "numbers", "View/Colour by", "Numbers from a file…", lambda p: choose_numbers(p.window, p.session), divided=True
    ),
    Action("zoom-in", "View/Graph", "Zoom in", _on_canvas(Canvas.zoom_in), ("Ctrl++", "Ctrl+=")),
    Action("zoom-out", "View/Graph", "Zoom out", _on_canvas(Canvas.zoom_out), ("Ctrl+-",)),
    Action("zoom-to-box", "View/Graph", "Zoom to the selected box", _on_canvas(Canvas.zoom_to_box), divided=True),
    Action("box-alone", "View/Graph", "Show the selected module alone", _on_canvas(Canvas.show_alone)),
    Action("whole-graph", "View/Graph", "Back to the whole graph", _on_canvas(Canvas.show_whole)),
    *map(_collapse, DEPTHS),
    Action("open-boxes", "View/Graph", "Open all boxes", _on_canvas(Canvas.open_all), divided=True),
    Action("close-boxes", "View/Graph", "Close all boxes", _on_canvas(Canvas.close_all)),
    Action("pin", "View/Graph", "Pin or unpin the selection", _on_canvas(Canvas.toggle_pin), ("Ctrl+D",)),
    Action(
        "value-names",
        "View/Graph",
        "Name every value",
        _on_canvas(lambda canvas: canvas.name_all_values(not canvas.look.names_all)),
        checked=_on_canvas(lambda canvas: canvas.look.names_all),
    ),
    *map(_focus, Focus),
    Action(
        "follow",
        "View/Graph",
        "Follow the step",
        _on_canvas(_toggle_following),
        checked=_on_canvas(lambda canvas: canvas.follow_step),
        divided=True,
    ),
    *(
        Action(
            f"panel:{row.name}",
            "View/Panels",
            row.title,
            partial(_show_panel, row.name),
            (f"Ctrl+{place}",) * (place < 10),
        )
        for place, row in enumerate(PANELS, 1)
    ),
    Action("reset-layout", "View/Panels", "Reset the layout", lambda p: p.workbench.reset_layout(), divided=True),
    _theme("system", "Follow the system"),
    _theme("light", "Light"),
    _theme("dark", "Dark"),
    Action("run", "Run", "Run", lambda p: p.session.run(), ("F5", "Ctrl+R"), "run"),
    Action("run-end", "Run", "Run after the last step", lambda p: p.session.compare(), ("Shift+F5",)),
    Action("run-values", "Run", "Compare every value", partial(_show_panel, "values"), ("F6",)),
    Action(
        "tensors", "Run", "Show the selection's values", lambda p: p.session.tensor_wanted.emit(None, ""), ("Ctrl+T",)
    ),
    Action("node-toggle", "Run/Node by node", "Start or stop stepping the run", lambda p: p.probe.toggle(), ("F7",)),
    _step_run("next", "Run the next node", ".", "F11"),
    _step_run("previous", "Back one node", ","),
    _step_run("over", "Run past a call, branch or loop", "F10"),
    _step_run("out", "Run out of this block", "Shift+F11"),
    Action("node-to", "Run/Node by node", "Run to the selected node", lambda p: p.probe.run_to_selection(), ("F4",)),
    Action(
        "run-settings", "Run", "Tolerance, calls and engine…", lambda p: RunSettingsDialog(p.session, p.window).show()
    ),
    Action(
        "blame", "Run", "Find the first bad step", lambda p: blame.find_bad_step(p.session), ("Ctrl+B",), divided=True
    ),
    Action("scan", "Run", "Scan every step", lambda p: blame.find_bad_step(p.session, scan=True), ("Ctrl+Shift+B",)),
    Action("hunt", "Run", "Hunt with edge-case inputs", lambda p: blame.find_bad_step(p.session, hunt=True)),
    Action("fuzz", "Run", "Fuzz the passes", lambda p: fuzzing.fuzz(p.session)),
    Action(
        "reduce",
        "Run",
        "Reduce…",
        lambda p: blame.reduce(p.session, p.window),
        enabled=lambda p: blame.blames_a_rule(p.session),
    ),
    Action(
        "calibrate-file",
        "Run",
        "Calibrate on a file…",
        lambda p: quantizing.calibrate_on_file(p.session, p.window),
        divided=True,
    ),
    Action(
        "calibrate-folder",
        "Run",
        "Calibrate on a folder…",
        lambda p: quantizing.calibrate_on_folder(p.session, p.window),
    ),
    Action(
        "keep-float",
        "Run",
        "Layers to keep in float…",
        lambda p: quantizing.keep_float(p.session, p.window),
        enabled=_has_steps,
    ),
    Action(
        "pytorch-pass", "Run", "Compare with PyTorch's pass", lambda p: compare_with_pytorch(p.session), divided=True
    ),
    Action("pytorch-kernels", "Run", "Check the kernels against PyTorch's", lambda p: check_kernels(p.session)),
    Action(
        "cancel", "Run", "Cancel the job", lambda p: p.session.cancel(), ("Ctrl+.",), enabled=_is_busy, divided=True
    ),
    *(_lesson(number, *lesson) for number, lesson in enumerate(bundled_titles().items(), 1)),
    Action("lesson-open", "Learn", "Open a lesson…", lambda p: p.tutor.browse(), enabled=_always),
    _in_lesson("stop-next", "Next stop", lambda p: p.tutor.turn(1), "Ctrl+PgDown", divided=True),
    _in_lesson("stop-previous", "Previous stop", lambda p: p.tutor.turn(-1), "Ctrl+PgUp"),
    _in_lesson("stop-answer", "Go to the question", partial(_show_panel, "lesson"), "Ctrl+L"),
    _in_lesson("stop-reset", "Start this stop again", lambda p: p.tutor.reset()),
    _in_lesson("lesson-leave", "Leave the lesson", lambda p: p.tutor.leave()),
    Action("palette", "Help", "Commands…", lambda p: p.show_palette(), ("Ctrl+K", "Ctrl+Shift+P"), enabled=_always),
    Action("shortcuts", "Help", "Keyboard shortcuts", lambda p: p.show_shortcuts(), ("F1", "?"), enabled=_always),
)

TOOLBAR = ("start", "previous-pass", "previous-step", "next-step", "next-pass", "end", "next-notable", "play")
"""The buttons between the pipeline chooser and Run."""
