from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.engine.sites import module_path, node_at, site_of
from inspector.workspace.models.search import search


def first_conv(work):
    """As loaded, it is three calls deep."""
    return search(work.program, "^conv2d$ stem")[0]


def test_a_node_inside_calls_is_followed_to_the_end_and_back(work):
    site = first_conv(work)
    assert len(site) > 2 and module_path(work.program, site) == "stem.conv"
    work.selection.choose(site)
    end = len(work.journal.steps)
    for position in [*range(end + 1), *range(end, -1, -7)]:
        work.seek(position)
        assert node_at(work.program, work.selection.site).kind == "aten::conv2d"
        assert module_path(work.program, work.selection.site) == "stem.conv"
    work.seek(0)
    assert work.selection.site == site


def test_a_folded_batch_norm_leads_to_its_convolution_and_comes_back(work, folds):
    work.seek(folds[0] - 1)
    norm = search(work.program, "^batch_norm$")[0]
    work.selection.choose(norm)
    assert work.selection.history()[-1] == (folds[0], "removed")
    work.seek(folds[0])
    assert node_at(work.program, work.selection.site).kind == "aten::conv2d"
    work.seek(folds[0] - 1)
    assert work.selection.site == norm


def test_the_history_is_the_same_from_before_and_after_inlining(work, folds):
    work.selection.choose(first_conv(work))
    ahead = work.selection.history()
    assert ahead[0].what == "made" and folds[0] in [event.step for event in ahead]
    work.seek(folds[0] - 1)
    assert work.selection.history() == ahead


def test_a_node_in_a_callee_is_reached_by_its_id(work):
    site = first_conv(work)
    assert site_of(work.program, site[-1]) == site
    assert site_of(work.program, 10**9) is None


def test_search_takes_words_patterns_and_broken_patterns(work):
    work.seek(len(work.journal.steps))
    assert len(search(work.program, "CONV2D")) == 3
    assert len(search(work.program, "conv2d mix")) == 1
    assert len(search(work.program, "^(linear|mean)$")) == 2
    assert search(work.program, "((") == search(work.program, " ") == []


def test_the_step_that_finds_a_device_conflict_is_in_the_node_s_history(tmp_path):
    path = tmp_path / "conflict.py"
    path.write_text("def f(x):\n    return x.cuda() @ x.cpu()\n")
    work = Investigation(Request((path,), passes=("propagate-device",)))
    work.make_steps()
    (site,) = search(work.program, "^matmul$")
    work.selection.choose(site)
    ((number, what),) = work.selection.history()
    step = work.journal.step(number)
    assert what == "visited" and step.subject == site[0] and not step.edits
