import gc
import weakref

from inspector.workspace.worker import garbage


class Cycle:
    def __init__(self):
        self.me, self.load = self, [[] for _ in range(50_000)]


def test_what_bursts_drop_is_collected_once_there_is_much_of_it(monkeypatch):
    monkeypatch.setattr(garbage, "_SPARE_BLOCKS", 120_000)
    burst, dropped = garbage.Bursts(), []
    for _ in range(3):
        assert all(each() for each in dropped)
        with burst():
            dropped.append(weakref.ref(Cycle()))
        assert gc.isenabled()
    assert not any(each() for each in dropped)
