"""The first thing that everyone does: step through the folds of a model, and compare its outputs."""

from inspector.debug.verdicts import Verdict
from inspector.passes.notation import spell
from inspector.workspace.models.search import search


def batch_norms(user):
    return len(search(user.work.program, "^batch_norm$"))


def test_open_step_read_and_run(user):
    assert not user.window.workbench.isVisible()
    user.click(user.window.start_page.cards["conv-bn"])
    assert user.window.workbench.isVisible() and "conv-bn.pt" in user.window.windowTitle()
    user.wait()
    journal = user.work.journal
    assert user.position == 0 and "The program as loaded" in user.read("step")

    ends = sorted({run.end for run in journal.passes} - {0})
    assert len(ends) < len(journal.passes)
    for end in ends:
        user.press("Down")
        assert user.position == end
    assert batch_norms(user) == 0

    folding = next(run for run in journal.passes if run.name == "fold-frozen-conv-bn")
    while user.position > folding.start:
        user.press("Up")
    assert user.position == folding.start and batch_norms(user) == 3
    for left, block in ((2, "stem"), (1, "down"), (0, "mix")):
        user.press("Right")
        step, page = user.work.step, user.read("step")
        assert batch_norms(user) == left and block in step.title
        assert step.reason[1:] in page and step.formula.splitlines()[0].split() == _line_of(page, step.formula)
        assert "before:" in page and "after:" in page and "mean" in page
        assert user.panels["passes"].tree.currentIndex().data() == f"{block}.norm"
        assert sum("aten::batch_norm" in line for line in user.shown("ir").view.lines) == left
    user.press("Left", "Left")
    assert batch_norms(user) == 2
    user.press("Home", "N")
    assert user.position == folding.start + 1

    user.press("End")
    user.click(user.window.toolbar.run)
    user.wait()
    comparison, page = user.session.results.comparison.answer.comparison, user.read("compare")
    output = comparison.pairs[0]
    assert comparison.verdict is Verdict.SAME and 0 < output.max_error < 1e-4
    assert f"Same at step {len(journal.steps)}" in page and "conv-bn.in.npz" in page
    assert f"eager\n\ufffc\n{output.eager.array.flat[0]:.7g}" in page
    assert f"optimized\n\ufffc\n{output.optimized.array.flat[0]:.7g}" in page
    assert "difference: at most" in page


def _line_of(page, formula):
    return next(line.split() for line in page.splitlines() if line.split()[:3] == formula.split()[:3])


def test_arrows_step_from_any_panel_but_not_from_a_text_field(worker_in_process, classifier):
    for count, key in enumerate(("Ctrl+1", "Ctrl+2", "Ctrl+4", "Ctrl+5"), 1):
        classifier.press(key, "Right")
        assert classifier.position == count
    classifier.window.toolbar.pipeline.setFocus()
    classifier.press("Up")
    assert classifier.position == 0 and spell(classifier.work.pipeline) == ("freeze",)
    classifier.press("Ctrl+F")
    classifier.type("p/")
    classifier.press("Down", "End", "Right")
    assert classifier.position == 0 and classifier.window.toolbar.search.field.text() == "p/"
    classifier.press("Esc", "Down")
    assert classifier.position > 0
