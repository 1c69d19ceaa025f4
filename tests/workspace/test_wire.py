import numpy as np

from inspector.ir.tensor import Tensor
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.worker import transport
from inspector.workspace.worker.transport import Wire, framed, take_frame


def ends(request, folder):
    programs = [Investigation(request).program for _ in range(2)]
    return *programs, *(Wire(program, folder) for program in programs)


def cross(sender, receiver, message):
    return receiver.unpack(take_frame(bytearray(sender.pack(message))))


def weight_of(program):
    return program.root.slots["mix"].slots["conv"].slots["weight"]


def test_what_the_file_holds_crosses_by_reference(request_, tmp_path):
    here, there, sender, receiver = ends(request_, tmp_path)
    message = [weight_of(here), here.root, weight_of(here).strided((4,), (2,))]
    weight, root, view = cross(sender, receiver, message)
    assert weight is weight_of(there)
    assert root is there.root
    assert view.storage is weight.storage and view.strides == (2,)
    assert len(sender.pack(message)) < 500
    assert not list(tmp_path.iterdir())


def test_a_new_tensor_crosses_once_as_a_mapped_file_and_keeps_its_views(request_, tmp_path):
    _, _, sender, receiver = ends(request_, tmp_path)
    tensor = Tensor.of(np.arange(100_000, dtype=np.float32))
    assert len(sender.pack(tensor)) < 500
    whole = cross(sender, receiver, tensor)
    part = cross(sender, receiver, tensor.strided((3,), (2,), 5))
    np.testing.assert_array_equal(whole.array, tensor.array)
    assert part.storage is whole.storage and part.array.tolist() == [5, 7, 9]
    assert not whole.storage.data.flags.writeable
    assert cross(receiver, sender, whole).storage is tensor.storage


def test_tensors_share_files_and_one_that_is_too_big_gets_its_own(request_, tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "_FILE_BYTES", 1024)
    _, _, sender, receiver = ends(request_, tmp_path)
    arrays = [np.full(size, size, np.int16) for size in (0, 3, 40, 100, 5000, 1)]
    crossed = [cross(sender, receiver, Tensor.of(array)) for array in arrays]
    assert [tensor.array.tolist() for tensor in crossed] == [array.tolist() for array in arrays]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_frame_is_taken_only_when_whole():
    stream, received, taken = framed(b"first") + framed(b"") + framed(b"last"), bytearray(), []
    for byte in stream:
        received.append(byte)
        if (payload := take_frame(received)) is not None:
            taken.append(payload)
    assert taken == [b"first", b"", b"last"] and not received
