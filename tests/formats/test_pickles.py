import pickle
from collections import OrderedDict

import numpy as np
import pytest

from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.pickles import ForeignGlobalError, read_pickle, unpickle
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.values import EnumMember, Object
from tests.formats.making import call, group, named, pickled, plain, storage, tensor, torch_saved

NUMBERS = [0, 255, 256, 65536, -1, 2**31, -(2**70), 0.1, float("-inf"), 1 - 2j]
DATA = [None, True, NUMBERS, "", "é" * 300, (), (1,), (1, 2), (1, 2, 3), (1, 2, 3, 4), [[1]], {(1, 2): {"a": 1}}]


def read(opcodes, classes=None, **entries):
    return read_pickle(Archive(torch_saved(opcodes, **entries)), "data.pkl", classes)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_comes_back(protocol):
    value = [DATA, OrderedDict(a=1, b=DATA), [str(number) for number in range(2000)] * 2]
    assert unpickle(pickle.dumps(value, protocol)) == value


def test_views_share_their_storage_and_keep_their_device():
    whole, part = read(group(tensor((3, 4), (4, 1)), tensor((2,), (4,), 5, device="cuda:0")))
    assert whole.storage is part.storage
    assert part.array.tolist() == [5, 9] and part.device == Device("cuda", 0)


def test_quantized_tensors():
    def quantized(*scheme):
        view = map(plain, (0, (2,), (1,)))
        return call("torch._utils._rebuild_qtensor", storage("1", "QInt8"), *view, group(*scheme))

    whole, by_channel = read(
        group(
            quantized(named("torch.per_tensor_affine"), plain(0.5), plain(2)),
            quantized(named("torch.per_channel_affine"), tensor((2,), (1,), 2), plain([0, 1]), plain(0)),
        ),
        **{"data/1": np.int8([4, -2]).tobytes()},
    )
    assert whole.to_numpy().tolist() == [1, -2] and by_channel.to_numpy().tolist() == [8, -9]


def test_the_other_names_on_the_list():
    values = group(
        call("torch.jit._pickle.build_intlist", plain([1, 2])),
        call("torch.jit._pickle.restore_type_tag", plain({"a": 1}), plain("Dict[str, int]")),
        call("torch.device", plain("cuda"), plain(1)),
        named("torch.bfloat16"),
    )
    assert read(values) == ([1, 2], {"a": 1}, Device("cuda", 1), DType.BFLOAT16)


def test_an_archive_s_own_classes_go_through_the_hook():
    class Classes:
        def instance(self, class_name, state):
            return Object(class_name, state)

        def enum_member(self, class_name, value):
            return EnumMember(class_name, "RED", value)

    state = b"}(" + plain("colour") + named("__torch__.Colour") + plain(1) + b"Ru"
    first, second = read(group(named("__torch__.Net") + b")\x81q\x09" + state + b"b", b"h\x09"), Classes())
    assert first is second
    assert (first.class_name, first.slots) == ("__torch__.Net", {"colour": EnumMember("__torch__.Colour", "RED", 1)})


@pytest.mark.parametrize("name", ["textwrap.dedent", "builtins.getattr", "torch.load", "__torch__.Net"])
def test_any_other_name_is_refused(name):
    with pytest.raises(ForeignGlobalError, match=name):
        read(call(name, plain("text")))


@pytest.mark.parametrize(
    ("opcodes", "words"),
    [
        (tensor((13,), (1,)), "outside its storage of 48 bytes"),
        (tensor((2,), (1,), 11), "outside its storage"),
        (tensor((2,), (-1,), 1), "outside its storage"),
        (tensor((2, 2), (1,)), "outside its storage"),
        (tensor((1 << 40,), (0,)), "over the limit"),
        (tensor((1,) * 65, (1,) * 65), "impossible sizes"),
        (tensor((0, 1 << 50, 1 << 50), (1, 1, 1)), "over the limit"),
        (tensor((2,), (1,), key="7"), "data/7 is missing"),
        (b"]q\x00h\x00a", "holds itself"),
        (b")" + b"\x85" * 5000, "nested more than"),
        (b")" + b"q\x00h\x00\x86" * 60, "repeats its parts"),
        (b"})" + b"\x85" * 5000 + b"Ns", "nested tuple"),
        (named("torch.device"), "a function"),
        (b"X\xff\xff\xff\x7f", "damaged"),
        (call("torch._utils._rebuild_sparse_tensor"), "sparse tensor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_is_refused_with_its_cause(opcodes, words):
    with pytest.raises(InspectorError, match=words):
        read(opcodes)


def test_a_pickle_that_ends_early():
    with pytest.raises(InspectorError, match="ends early"):
        unpickle(pickled(plain([1, 2]))[:-2])
