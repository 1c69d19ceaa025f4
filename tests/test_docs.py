import re
import runpy

import numpy as np
import pytest

import inspector
from inspector import plugin
from inspector.cli.main import main
from inspector.passes.catalogue import Pass
from inspector.passes.support import why_not_shared
from inspector.ui.panels.table import PANELS
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs import steps
from inspector.workspace.lessons.progress import Place
from inspector.workspace.lessons.reading import read_lesson
from inspector.workspace.lessons.working_out import work_out
from inspector.workspace.overlays.colouring import OVERLAYS
from tests.manual import PAGES, ROOT, blocks, commands, run_code, run_commands

DOCS = ROOT / "docs"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, False)], ids=lambda page: page.name)
def test_the_commands_work(page, qapp):
    run_commands(commands(page, with_torch=False))


def test_the_manual_shows_every_picture_and_has_one_for_each_overlay_and_panel():
    folder = DOCS / "pictures"
    shown = {name for page in PAGES for name in re.findall(r"pictures/([\w/-]+)\.", page.read_text("utf-8"))}
    assert shown == {path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.*")}
    assert {f"overlay-{name}" for name in OVERLAYS} | {f"panels/{row.name}" for row in PANELS} - {
        "panels/lesson"
    } <= shown


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http|%)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert not [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")]


def test_the_reference_is_up_to_date():
    script = runpy.run_path(ROOT / "scripts" / "make_docs.py")
    assert script["reference"]() == (DOCS / "reference.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("page", "rule", "body"),
    [
        ("plugins.md", "drop_second_relu", "torch.relu(torch.relu(x))"),
        ("development.md", "cancel_negations", "torch.neg(torch.neg(x * 2))"),
    ],
)
def test_the_example_rules_rewrite_soundly(page, rule, body, tmp_path):
    names = run_code(
        DOCS / page,
        {**vars(plugin), "why_not_shared": why_not_shared, "Outcome": object},
        most=None if page == "plugins.md" else 1,
    )
    (path := tmp_path / "program.py").write_text(f"def forward(x):\n    return {body}\n")
    timeline = inspector.load(path, np.arange(-2.0, 2.0))
    before = str(timeline)
    if page == "plugins.md":
        timeline.run(names[rule])
    else:  # One of our own passes sees the graph itself, where a plugin's rule sees facades.
        timeline._run(rule, Pass(lambda driver: driver.sweep(names[rule]), ""))
    assert str(timeline) != before and timeline.check().verdict == "same"


def test_the_example_source_compiles(tmp_path):
    (path := tmp_path / "program.py").write_text(*blocks(DOCS / "torchscript.md", "python"))
    assert main(["check", str(path), "--shapes", "2x3,3x4,?"]) == 0


def test_the_example_kernel_is_the_real_one():
    _, shown = blocks(DOCS / "development.md", "python")
    assert shown in (ROOT / "inspector" / "runtime" / "kernels" / "unary.py").read_text("utf-8")


def test_the_example_lesson_can_be_answered(tmp_path):
    (path := tmp_path / "lesson.toml").write_text(*blocks(DOCS / "lessons.md", "toml"))
    lesson = read_lesson(path)
    work = Investigation(lesson.stops[0].scene.setup.request())
    steps.record(work, lambda _: None)
    for place, mark in ((Place(lesson), None), (Place(lesson, 0, "1"), True), (Place(lesson, 1), False)):
        worked = work_out(work, lambda _: None, place.scene, place.formulas())
        assert not worked.unknown and place.mark(worked) is mark
