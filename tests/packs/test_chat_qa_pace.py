"""chat_qa's concurrency, against simulated servers on a simulated clock, and once against a real socket."""

import heapq
import random
import threading
import time
from itertools import count
from types import SimpleNamespace

import pytest

from tests.support.chat_qa import adding, pack_module, sums


def simulate(monkeypatch, server, questions=1000, cap=128):
    """`server(now, busy)` gives a reply's seconds, or None for 429. Returns the time, peak and refusals."""
    module, clock = pack_module("pace"), SimpleNamespace(now=0.0)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    pace, events, order = module.Pace(cap), [], count()
    busy = peak = refused = 0

    def later(seconds, *event):
        heapq.heappush(events, (clock.now + seconds, next(order), *event))

    turn = SimpleNamespace(set=lambda: later(max(pace._not_before - clock.now, 0.001), "send", 0, 0))
    for _ in range(questions):
        pace.queue(turn, retry=False)
    while events:
        clock.now, _, kind, step, seconds = heapq.heappop(events)
        if kind == "send" and (seconds := server(clock.now, busy)) is not None:
            busy += 1
            peak = max(peak, busy)
            later(seconds, "answer", pace._step, seconds)
        elif kind == "send":
            refused += 1
            pace.leave(pace._step, crowded=True)
            assert not pace.out_of_patience
            later(0.5, "retry", 0, 0)
        elif kind == "retry":
            pace.queue(turn, retry=True)
        else:
            busy -= 1
            pace.leave(step, answered_in=seconds)
    return SimpleNamespace(seconds=clock.now, peak=peak, refused=refused)


@pytest.mark.parametrize("cap", [1, 6, 128])
def test_a_server_with_room_gets_the_cap_and_no_more(monkeypatch, cap):
    run = simulate(monkeypatch, lambda *_: 0.25, cap=cap)
    assert run.peak == cap
    assert run.seconds < 1000 * 0.251 / cap + 1.5


@pytest.mark.parametrize("seed", range(5))
def test_replies_of_uneven_length_are_not_taken_for_a_queue(monkeypatch, seed):
    lengths = random.Random(seed)
    assert simulate(monkeypatch, lambda *_: lengths.lognormvariate(0, 0.7), questions=3000).peak == 128


@pytest.mark.parametrize("capacity", [1, 3, 12, 50])
def test_a_limit_on_requests_at_once_is_found_and_seldom_touched(monkeypatch, capacity):
    run = simulate(monkeypatch, lambda _, busy: 0.4 if busy < capacity else None, questions=3000)
    assert run.seconds < 1.1 * 3000 * 0.4 / capacity + 1
    assert run.refused < 3000 / capacity / 8 + 20


def test_a_server_that_queues_is_not_buried(monkeypatch):
    free_at = [0.0] * 4

    def server(now, _):
        done = max(now, heapq.heappop(free_at)) + 1
        heapq.heappush(free_at, done)
        return done - now

    run = simulate(monkeypatch, server)
    assert (run.peak <= 16, run.seconds < 1.05 * 1000 / 4) == (True, True)


def test_a_quota_by_the_minute_is_outlasted_and_used(monkeypatch):
    used = {}

    def server(now, _):
        used[now // 60] = used.get(now // 60, 0) + 1
        return 0.5 if used[now // 60] <= 200 else None

    run = simulate(monkeypatch, server)
    assert run.seconds < 5 * 60
    assert run.refused < 4 * (128 + 10)  # each minute, those under way and a few more


def test_no_item_is_lost_to_a_server_that_says_429(ask):
    room = threading.Semaphore(3)

    def answer(request):
        if not room.acquire(blocking=False):
            return 429, {}, {}
        time.sleep(0.02)
        room.release()
        return adding(request)

    run = ask(answer, sums(90))
    assert [row["outcome"] for row in run.rows] == [{"correct": True}] * 90
    assert 0 < sum(row["cost"]["retries"] for row in run.rows) == len(run.requests) - 90 < 30


def test_once_patience_has_run_out_no_further_retry_after_is_waited_for(monkeypatch):
    module, clock = pack_module("pace"), SimpleNamespace(now=1.0)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    pace = module.Pace(1)
    pace.stopped = SimpleNamespace(is_set=lambda: False, wait=lambda s: setattr(clock, "now", clock.now + s))
    for _ in range(20):
        pace.leave(pace.enter(retry=False), crowded=True, after=86400)
    assert clock.now == 1 + module.LONGEST_RETRY_AFTER_SECONDS
