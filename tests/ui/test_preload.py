import sys
import threading
from functools import partial

import pytest

from recsys.ui.preload import GIL_SWITCH_SECONDS, Preloader

TIMEOUT_SECONDS = 30
LONG_IDLE_SECONDS = 600


def test_preloader_runs_steps_in_order():
    calls = []
    future = Preloader().submit_steps(lambda: [partial(calls.append, number) for number in range(3)])
    future.result(TIMEOUT_SECONDS)
    assert calls == [0, 1, 2]


def test_preloader_starts_no_step_until_pause_ends():
    preloader, has_run = Preloader(idle_seconds=0.001), threading.Event()
    with preloader.pause():
        preloader.submit_steps(lambda: [has_run.set])
        assert not has_run.wait(0.05)
    assert has_run.wait(TIMEOUT_SECONDS)


def test_preloader_waits_for_idle_time_unless_flushed():
    preloader, has_run = Preloader(LONG_IDLE_SECONDS), threading.Event()
    with preloader.pause():
        pass
    preloader.submit_steps(lambda: [has_run.set])
    ran_before_flush = has_run.wait(0.05)
    preloader.flush_steps()
    assert (ran_before_flush, has_run.is_set()) == (False, True)


def test_preloader_continues_when_step_fails():
    preloader, has_run = Preloader(), threading.Event()
    preloader.submit_steps(lambda: [lambda: 1 / 0])
    preloader.submit_steps(lambda: [has_run.set])
    assert has_run.wait(TIMEOUT_SECONDS)


def test_preloader_is_starting_until_startup_step_ends():
    preloader, may_finish = Preloader(), threading.Event()
    states = [preloader.is_starting]
    preloader.submit_startup(partial(may_finish.wait, TIMEOUT_SECONDS))
    states.append(preloader.is_starting)
    may_finish.set()
    preloader.wait_for_startup()
    assert [*states, preloader.is_starting] == [False, True, False]


def test_preloader_shortens_switch_interval_only_during_steps():
    preloader, intervals, default_interval = Preloader(), [], sys.getswitchinterval()

    def record_interval():
        intervals.append(sys.getswitchinterval())

    preloader.submit_startup(record_interval)
    preloader.submit_steps(lambda: [record_interval])
    preloader.flush_steps()
    record_interval()
    assert intervals == pytest.approx([GIL_SWITCH_SECONDS, GIL_SWITCH_SECONDS, default_interval], rel=0.01)
