import tracemalloc
import zipfile

import numpy as np
import pytest

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.ir.dtypes import DType
from tests.formats.making import zipped


@pytest.mark.parametrize("root", ["", "model/", "modèle v2.final/"])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_entries_are_named_without_the_root_folder(root, method):
    archive = Archive(zipped({"version": "3", "code/a.py": "pass"}, root, method))
    assert archive.names == ["version", "code/a.py"]
    assert archive.text("code/a.py") == "pass"


def test_the_folder_that_macos_adds_is_ignored():
    assert Archive(zipped({"m/": "", "m/version": "3", "__MACOSX/m/._version": ""}, "")).names == ["version"]


def test_a_stored_entry_is_not_read_and_writes_never_reach_the_file(tmp_path):
    path = tmp_path / "model.pt"
    path.write_bytes(data := zipped({"data/0": bytes(8 << 20)}))
    tracemalloc.start()
    archive = Archive.open(path)
    storage = archive.storage("data/0", DType.FLOAT32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert storage.data.size == 8 << 20 and peak < 1 << 20
    assert archive.storage("data/0", DType.FLOAT32) is storage
    storage.writable()[0] = 1
    assert path.read_bytes() == data


@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.INT64, DType.COMPLEX64, DType.UINT8])
def test_big_endian_elements_are_swapped(dtype):
    values = np.arange(1, 5).astype(dtype.numpy)
    archive = Archive(zipped({"byteorder": "big", "data/0": values.byteswap().tobytes()}))
    np.testing.assert_array_equal(archive.storage("data/0", dtype).data.view(dtype.numpy), values)


def test_a_zip_inside_a_zip():
    archive = Archive(zipped({"inner.pt": zipped({"version": "3"}), "other": "PK"}))
    assert archive.nested("inner.pt").read("version") == b"3"
    with pytest.raises(InspectorError, match="in the entry other, the zip is truncated"):
        archive.nested("other")


def test_the_unpacked_size_is_limited_over_all_entries(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1500)
    archive = Archive(zipped({"a": bytes(1000), "b": bytes(1000)}, method=zipfile.ZIP_DEFLATED))
    archive.read("a")
    with pytest.raises(InspectorError, match="size limit"):
        archive.read("b")


def test_an_entry_that_unpacks_to_more_than_it_says_is_damaged():
    data = zipped({"a": bytes(1000)}, method=zipfile.ZIP_DEFLATED)
    with pytest.raises(InspectorError, match="does not unpack"):
        Archive(data.replace((1000).to_bytes(4, "little"), (10).to_bytes(4, "little"))).read("a")


def test_a_missing_entry_and_a_foreign_method_are_named():
    archive = Archive(zipped({"a": "text"}, method=zipfile.ZIP_BZIP2))
    with pytest.raises(InspectorError, match="its entry b is missing"):
        archive.read("b")
    with pytest.raises(InspectorError, match="a method that PyTorch does not use"):
        archive.read("a")
