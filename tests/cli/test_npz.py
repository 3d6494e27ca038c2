"""Inputs and expected results in NumPy's archives."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from test_cli import error, folder, tosac, write_identity  # noqa: F401

A, B = np.arange(6, dtype=np.int32).reshape(2, 3), np.full((2, 3), 7, np.int32)


def outputs(inputs):
    write_identity("2x3xi32", "2x3xi32")
    done = tosac(f"run same.mlir --device sim {inputs} --output-dir out")
    return [np.load(f"out/output{i}.npy").tolist() for i in (0, 1)], done.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_all_its_arrays(save):
    save("in.npz", np.asfortranarray(A), B.astype(">i4"))
    assert outputs("--input in.npz --expect in.npz")[0] == [A.tolist(), B.tolist()]


def test_numbered_arrays_go_by_their_numbers():
    np.savez("in.npz", input10=B, input9=A)
    assert outputs("--input in.npz") == ([A.tolist(), B.tolist()], "")


def test_arrays_with_no_keyword_come_first():
    np.savez("in.npz", A, mask=B)
    results, notes = outputs("--input in.npz")
    assert results == [A.tolist(), B.tolist()] and "arr_0, mask, in that order" in notes


def test_other_numbers_do_not_reorder():
    np.savez("in.npz", layer2=A, layer1=B)
    results, notes = outputs("--input in.npz")
    assert results == [A.tolist(), B.tolist()] and "layer2, layer1, in that order" in notes


def test_named_arrays_go_in_their_order_or_by_name():
    np.savez("in.npz", x=A, mask=B)
    results, notes = outputs("--input in.npz")
    assert results == [A.tolist(), B.tolist()] and "x, mask, in that order" in notes
    assert outputs("--input in.npz:mask --input in.npz:x") == ([B.tolist(), A.tolist()], "")
    assert "no array called y, only x, mask" in error("run same.mlir --input in.npz:y")


def test_a_wide_type_names_both_types_and_the_fix():
    write_identity("2x3xi32")
    np.savez("in.npz", ids=A.astype(np.int64))
    message = error("run same.mlir --input in.npz")
    assert "in.npz:ids" in message and 'int32 and not int64, with .astype("int32")' in message


def test_other_archives_are_refused():
    np.savez("whole.npz", A)
    whole = Path("whole.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[:-30])
    Path("altered.npz").write_bytes(whole.replace(A.tobytes(), B.tobytes()))
    np.savez("empty.npz")
    np.savez("objects.npz", np.array([{}]))
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", "")
    for file, words in [
        ("cut.npz", "not a whole .npz"),
        ("altered.npz", "not a whole .npz"),
        ("empty.npz", "no array"),
        ("objects.npz", "its array arr_0"),
        ("model.pt", "NumPy did not write it"),
    ]:
        assert words in error(f"run add.mlir --input {file}"), file
