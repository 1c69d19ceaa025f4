"""Calibration on many batches, and keeping layers in float."""

import json
import re

import numpy as np
import pytest

import inspector
from inspector.bundled import RESOURCES
from inspector.cli.main import main
from inspector.debug.values.keep_float import fewest_in_float
from inspector.errors import InspectorError
from inspector.formats.calibration import batches
from tests.pipelines import program_of

MODEL = RESOURCES / "lessons" / "lopsided.pt"
BATCHES = [np.full((4, 2), size, np.float32) * [1, -1] for size in np.float32([0.5, 3, 2])]
BATCHES = [batch.astype(np.float32) for batch in BATCHES]


def input_range(calibration):
    steps = inspector.load(MODEL).run("quantize-static", calibration=calibration)._journal.steps
    return next(found.groups() for step in steps if (found := re.search(r"ran from (\S+) to (\S+)\.", step.reason)))


def test_the_range_is_that_of_all_batches_however_they_come(tmp_path):
    (folder := tmp_path / "batches").mkdir()
    for index, batch in enumerate(BATCHES):
        np.save(folder / f"{index}.npy", batch)
    (folder / "notes.txt").write_text("not a batch")
    np.savez(tmp_path / "all.npz", *BATCHES)
    labelled = ((batch, np.arange(4)) for batch in BATCHES)
    for calibration in (BATCHES, labelled, [{"input": batch} for batch in BATCHES], folder, str(tmp_path / "all.npz")):
        assert input_range(calibration) == ("-3", "3")
    assert input_range(BATCHES[0]) == ("-0.5", "0.5")


def test_batches_are_read_one_at_a_time_with_progress():
    timeline, events = inspector.load(MODEL), []
    timeline._work.progress = lambda text, done, total: events.append(text)
    timeline.run("quantize-static", calibration=(events.append("read") or batch for batch in BATCHES[:2]))
    assert events == ["read", "Calibrating on batch 1", "read", "Calibrating on batch 2"]


def test_a_long_array_is_cut_into_the_batches_that_the_program_takes(tmp_path):
    np.save(tmp_path / "rows.npy", np.arange(14, dtype=np.float32).reshape(7, 2))
    found = batches(tmp_path / "rows.npy", program_of("graph(%x : Float(3, 2)):\n  return (%x)"))
    assert [(batch.values[0].array[0, 0], batch.total) for batch in found] == [(0, 2), (6, 2)]


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ([], "no batch"),
        ([BATCHES[0], BATCHES[1] * np.nan], "of batch 2 holds NaN"),
        ([BATCHES[0], np.ones((4, 5), np.float32)], "on batch 2 has to run"),
        (["text"], "batch 1 does not fit"),
        ("nowhere", "nowhere"),
        (RESOURCES / "lessons" / "blocks.py", "none of them"),
        (3, "iterable"),
    ],
)
def test_a_bad_batch_is_named(calibration, message):
    with pytest.raises(InspectorError, match=message):
        input_range(calibration)


def test_batches_that_no_pass_uses_are_not_passed_over_in_silence(tmp_path, capsys):
    np.savez(tmp_path / "all.npz", *BATCHES)
    for passes, is_unused in (("freeze", True), ("quantize-static", False)):
        assert main(["opt", str(MODEL), "-p", passes, "--calibration", str(tmp_path / "all.npz")]) == 0
        assert ("were not used" in capsys.readouterr().err) is is_unused


def test_the_option_that_is_found_gives_the_ratio_that_was_promised(capsys):
    assert main(["keep-float", str(MODEL), "-p", "quantize-dynamic", "--min-snr", "30", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert sorted(found["layers"]) == ["fourth", "third"] and found["snr_before"] < 30 < found["snr"]
    assert inspector.check(MODEL, passes=found["usage"].split("'")[1]).snr == pytest.approx(found["snr"], abs=0.01)


def test_what_cannot_be_done_is_said():
    with pytest.raises(InspectorError, match="did you mean third"):
        inspector.load(MODEL).run("quantize-dynamic{keep-float=thrid}")
    with pytest.raises(InspectorError, match="no step quantizes"):
        inspector.load(MODEL).run("freeze").keep_float(30)
    assert not inspector.load(MODEL).run("quantize-dynamic").keep_float(3).layers


def test_a_few_bad_layers_among_many_take_few_trials():
    noise, trials = {f"layer{index}": 1e-2 if index in (17, 140) else 1e-7 for index in range(200)}, []

    def trial(kept):
        trials.append(kept)
        return -10 * np.log10(sum(power for layer, power in noise.items() if layer not in kept) + 1e-12)

    assert sorted(fewest_in_float(list(noise), trial, 40).layers) == ["layer140", "layer17"] and len(trials) < 40
    with pytest.raises(InspectorError, match="out of reach"):
        fewest_in_float(list(noise), trial, 130)
