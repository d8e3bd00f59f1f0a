import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from unblur.parallel import in_parallel

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_pieces_run_at_once_on_a_thread_each_and_come_back_in_order():
    meeting = threading.Barrier(2, timeout=30)

    def work(piece):
        meeting.wait()
        return piece, torch.get_num_threads(), torch.is_grad_enabled()

    assert list(in_parallel(CPU, work, range(4))) == [(n, 1, False) for n in range(4)]


def test_work_stops_when_its_caller_does():
    started = []

    def work(piece):
        started.append(piece)
        time.sleep(0.01)

    def cancel():
        for _ in in_parallel(CPU, work, range(1000)):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cancel()
    assert not any(thread.name.startswith("unblur-lane") for thread in threading.enumerate())
    assert len(started) < 1000


def test_pytorchs_thread_count_is_left_as_it_was_even_after_an_error():
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(CPU, lambda piece: 1 / piece, [1, 0, 2]))
    with ThreadPoolExecutor(1) as new:
        assert torch.get_num_threads() == new.submit(torch.get_num_threads).result() == 2
