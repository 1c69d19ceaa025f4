import os
import signal
import sys
from functools import partial

from inspector.debug.verdicts import Verdict
from inspector.formats.inputs import InputSpec
from inspector.formats.loading import load_with_history
from inspector.ui.session.task import Task
from inspector.workspace.engine import navigation
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import steps as jobs
from tests.ui import odd_jobs

CLASSIFIER = example_named("conv-bn").path


def test_cancel_keeps_the_steps_so_far_and_a_new_worker_catches_up(user, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "record", odd_jobs.record_until_a_fold_then_hang)
        user.click(user.window.start_page.cards["conv-bn"])
    user.wait(lambda: "hanging" in user.window.status.job.text())
    first, steps = user.session.worker.main.process.processId(), list(user.work.journal.steps)
    assert user.window.status.bar.isVisible()
    user.click(user.window.status.cancel)
    assert not user.window.status.bar.isVisible() and f"cancelled after {len(steps)} steps" in user.banner

    user.wait()
    user.press("End", "F5")
    user.wait()
    comparison = user.session.results.comparison.answer.comparison
    assert user.session.worker.main.process.processId() != first and user.work.journal.steps == steps
    assert (comparison.position, comparison.verdict) == (len(steps), Verdict.SAME) and comparison.max_error > 0

    user.click(user.window.banner.offer)
    user.wait()
    assert user.work.is_recorded and len(user.work.journal.steps) > user.position == len(steps)


def test_end_waits_for_the_last_step_while_the_passes_run(worker_in_process, user):
    user.window.files.open(Request((CLASSIFIER,)))
    user.session.seek(navigation.beyond_end(user.work.journal))
    assert user.position == 0
    user.wait()
    assert user.position == len(user.work.journal.steps) > 0


def test_a_crash_costs_the_window_nothing(classifier):
    classifier.press("End")
    position = classifier.position
    classifier.session.worker.submit(Task("Hanging", odd_jobs.hang))
    classifier.wait(lambda: "hanging" in classifier.window.status.job.text())
    os.kill(classifier.session.worker.main.process.processId(), signal.SIGKILL)
    classifier.wait()
    assert "Hanging failed: the worker process crashed" in classifier.banner
    classifier.press("Left", "F5")
    classifier.wait()
    assert f"Same at step {position - 1}" in classifier.read("compare")


def test_a_job_that_prints_or_raises_leaves_the_worker_alive(classifier):
    worker, results = classifier.session.worker, []
    process = worker.main.process
    worker.submit(Task("Dividing", partial(odd_jobs.divide_loudly, by=0)))
    worker.submit(Task("Dividing again", partial(odd_jobs.divide_loudly, by=4), results.append))
    classifier.wait()
    assert results == [3] and worker.main.process is process
    assert "Dividing failed: ZeroDivisionError" in classifier.banner
    classifier.click(classifier.window.banner.details)
    assert "odd_jobs.py" in classifier.read("notices")


def test_a_job_that_reads_standard_input_neither_hangs_nor_takes_an_order(classifier):
    found = []
    classifier.session.worker.submit(Task("Reading", odd_jobs.read_standard_input, found.append))
    classifier.wait()
    assert found == [""]


def hang_the_main_lane(user):
    hanging = user.session.worker.submit(Task("Hanging", odd_jobs.hang))
    user.wait(lambda: "hanging" in user.window.status.job.text())
    return hanging


def test_a_long_job_holds_up_neither_overlays_nor_saving(classifier, tmp_path):
    user, path, results = classifier, tmp_path / "case.recording", classifier.session.results
    hanging = hang_the_main_lane(user)
    user.press("F5", "End", "Alt+1")
    user.wait(lambda: results.insight.answer is not None)
    assert results.insight.answer.position == user.position > 0 and results.insight.answer.overlay.marks
    user.window.saving.save_to(path)
    user.wait(lambda: user.banner == f"Saved {path}.")
    assert len(load_with_history(path).journal.steps) == user.position
    assert user.session.worker.main.task is hanging and results.comparison.is_pending

    os.kill(user.session.worker.side.process.processId(), signal.SIGKILL)
    user.wait(lambda: user.session.worker.side.process is None)
    assert user.session.worker.main.task is hanging and results.comparison.is_pending
    user.press("Ctrl+.")
    assert results.comparison.was_stopped and not user.session.worker.tasks


def test_a_save_waits_for_the_passes(user, tmp_path):
    user.session.worker._patience.setInterval(0)
    user.window.files.open(Request((CLASSIFIER,)))
    user.window.saving.save_to(path := tmp_path / "case.recording")
    user.wait()
    assert len(load_with_history(path).journal.steps) == len(user.work.journal.steps) > 0


def test_a_query_knows_whether_it_is_pending_failed_or_stale(worker_in_process, classifier):
    user, heard = classifier, []
    query = user.session.results.query("Dividing")
    query.answered.connect(heard.append)
    for by in (1, 2, 3):
        query.ask(odd_jobs.divide_loudly, by)
    assert query.is_pending and query.answer is None
    user.wait()
    query.ask(odd_jobs.divide_loudly, 3)
    assert query.answer == 4 and heard == [4] and not query.is_pending
    query.outdate()
    assert (query.answer, query.latest) == (None, 4)

    query.ask(odd_jobs.divide_loudly, 0)
    user.wait()
    assert "ZeroDivisionError" in query.failure.message and query.latest is None
    query.ask(odd_jobs.divide_loudly, 6)
    user.session.set_inputs(InputSpec(seed=1))
    user.wait()
    assert not query.has_outcome and heard == [4]


def test_tasks_of_one_title_do_not_replace_each_other(worker_in_process, classifier):
    found = []
    for by in (1, 2, 3):
        classifier.session.worker.submit(Task("Dividing", partial(odd_jobs.divide_loudly, by=by), found.append))
    classifier.wait()
    assert found == [12, 6, 4]


def test_a_worker_that_cannot_start_is_reported(user, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    user.open(CLASSIFIER)
    assert "could not start" in user.banner and user.window.workbench.isVisible()


def test_closing_removes_the_temporary_files(worker_in_process, classifier):
    folder = classifier.work.copy.parent
    assert any(path.name.startswith("tensors") for path in folder.iterdir())
    classifier.press("Ctrl+Q")
    assert not folder.exists() and classifier.session.worker.main.process is None


def test_a_worker_ends_in_mid_job_and_tidies_up_if_the_window_vanishes(classifier):
    folder, process = classifier.work.copy.parent, classifier.session.worker.main.process
    classifier.session.worker.submit(Task("Hanging", odd_jobs.hang))
    classifier.wait(lambda: "hanging" in classifier.window.status.job.text())
    process.closeWriteChannel()
    classifier.wait(lambda: classifier.session.worker.main.process is None)
    assert not folder.exists()
