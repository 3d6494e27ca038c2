"""Several entry functions in one program."""

import json
import pickle

import numpy as np
import pytest

import tosac
from entries_program import CALLS, ONE, START, TEXT, WEIGHT, expected, rows
from tosac_tools.testing import skip_as_missing


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    bundle = tmp_path_factory.mktemp("entries") / "bundle"
    tosac.compile(TEXT, device="sim").save(bundle)
    return bundle


def assert_all_calls(program):
    for (entry, inputs), wanted in zip(CALLS, expected(), strict=True):
        np.testing.assert_equal(list(program.entry(entry)(*inputs)), wanted)


def test_entries_share_their_variable_and_their_weight(folder):
    program = tosac.load(folder, "sim")
    assert program.entries == ("fill", "step")
    assert len(program.entry("step").inputs) == 1
    assert_all_calls(program)
    assert (folder / "weights.safetensors").stat().st_size < 1.2 * WEIGHT.nbytes


@pytest.mark.parametrize("target", ["spirv", "wgsl"])
def test_on_vulkan(target):
    try:
        program = tosac.compile(TEXT, target, "vulkan")
    except tosac.Error as error:
        if error.kind != "unavailable":
            raise
        skip_as_missing(str(error))
    assert_all_calls(program)


def test_each_entry_reports_its_own_assertion(folder):
    program = tosac.load(folder, "sim")
    with pytest.raises(tosac.Error, match="step needs"):
        program.entry("step")(-ONE)
    program(rows(2), ONE)
    with pytest.raises(tosac.Error, match="fill needs"):
        program(rows(2), -ONE)
    program.entry("step")(ONE)


def test_a_choice_of_entries_sets_the_first():
    program = tosac.compile(TEXT, device="sim", entry=["step", "fill"])
    assert program.entries == ("step", "fill")
    assert_all_calls(program)
    again = pickle.loads(pickle.dumps(program.entry("fill")))
    assert again.entries == ("fill", "step")
    np.testing.assert_equal(again.entry("step")(ONE)[1], START)
    with pytest.raises(tosac.Error, match="no entry is called @other; the bundle has @step, @fill"):
        program.entry("other")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"entry": "fill"}, "two entries are called @fill"),
        ({"inputs": []}, "@step: .* no input 0"),
        ({"entry": "other"}, "belongs to @step"),
    ],
)
def test_a_damaged_entry_is_refused(change, words, folder, tmp_path):
    tosac.load(folder).save(tmp_path / "bundle")
    path = tmp_path / "bundle/manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["checksums"], manifest["manifest_checksum"]
    manifest["other_entries"][0] |= change
    path.write_text(json.dumps(manifest))
    with pytest.raises(tosac.Error, match=words):
        tosac.load(tmp_path / "bundle")
