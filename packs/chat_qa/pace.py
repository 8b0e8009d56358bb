"""How many requests a server gets at once.

A server shows its limit in one of two ways, so there are two bounds, and the lower one holds.

- It queues what it cannot serve, and replies take longer. The *level* doubles after each round of replies,
  and goes back when twice the requests took nearly twice as long.
- It says 429. The *ceiling* falls to the number of requests that it had accepted, and is tried higher after
  a calm spell. If it had accepted none, every request waits.
"""

import math
import threading
import time
from collections import defaultdict, deque
from statistics import fmean

FIRST_LEVEL = 4
QUEUEING = 1.6  # how much longer a reply takes at twice the level, if the second half only waits
NOISE_SECONDS = 0.02
ROUNDS_BETWEEN_TRIALS = 10
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 15
LONGEST_RETRY_AFTER_SECONDS = 600
PATIENCE_SECONDS = 120  # outlasts a quota that is counted by the minute


def pause_before(retry):
    return min(FIRST_PAUSE_SECONDS * 2 ** min(retry - 1, 16), LONGEST_PAUSE_SECONDS)


class Pace:
    def __init__(self, cap):
        self._levels = [min(FIRST_LEVEL, cap)]
        while self._levels[-1] < cap:
            self._levels.append(min(2 * self._levels[-1], cap))
        self._step = self._in_round = self._rounds = 0
        self._seconds = defaultdict(lambda: deque(maxlen=256))  # of the latest replies at each step
        self._ceiling, self._calm, self._rise = math.inf, 0, 1
        self._sending = self._shut_out = 0  # the latter counts refusals in a row with nothing accepted
        self._refused_since = None
        self._not_before = 0.0
        self._retrying, self._fresh = deque(), deque()
        self._lock = threading.Lock()
        self.stopped = threading.Event()

    def enter(self, retry):
        """Wait for a turn. Gives the step that it was granted at, to hand to `leave`."""
        self.queue(turn := threading.Event(), retry)
        turn.wait()
        while (wait := self._not_before - time.monotonic()) > 0 and not self.stopped.wait(wait):
            pass
        return self._step

    def queue(self, turn, retry):
        with self._lock:
            (self._retrying if retry else self._fresh).append(turn)
            self._admit()

    def leave(self, step, *, answered_in=None, crowded=False, after=None):
        with self._lock:
            self._sending -= 1
            if answered_in is not None:
                self._answered(step, answered_in)
            elif crowded:
                self._crowded()
            if after is not None and not self.out_of_patience:
                self._hold(min(after, LONGEST_RETRY_AFTER_SECONDS))
            self._admit()

    def stop(self):
        with self._lock:
            self.stopped.set()
            self._admit()

    @property
    def out_of_patience(self):
        since = self._refused_since
        return since is not None and time.monotonic() - since > PATIENCE_SECONDS

    def _admit(self):
        limit = math.inf if self.stopped.is_set() else min(self._levels[self._step], self._ceiling)
        while self._sending < limit and (queue := self._retrying or self._fresh):
            self._sending += 1
            queue.popleft().set()

    def _hold(self, seconds):
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _crowded(self):
        self._ceiling, self._calm, self._rise = max(min(self._ceiling, self._sending), 1), 0, 1
        self._refused_since = self._refused_since or time.monotonic()
        if not self._sending and not self.out_of_patience:
            self._shut_out += 1
            self._hold(pause_before(self._shut_out))

    def _answered(self, step, seconds):
        self._refused_since, self._shut_out = None, 0
        level = self._levels[self._step]
        if self._ceiling < level:
            self._calm += 1
            if self._calm >= self._ceiling * (ROUNDS_BETWEEN_TRIALS if self._rise == 1 else 1):
                self._ceiling, self._calm, self._rise = self._ceiling + self._rise, 0, 2 * self._rise
            return
        self._seconds[step].append(seconds)
        self._in_round += step == self._step
        if self._in_round >= level:
            self._in_round, self._rounds = 0, self._rounds + 1
            self._choose_step()

    def _choose_step(self):
        step = self._step
        if self._queues_at(step):
            self._step -= 1
        elif step + 1 < len(self._levels) and (
            not self._queues_at(step + 1) or self._rounds % ROUNDS_BETWEEN_TRIALS == 0
        ):
            self._step += 1
            if self._ceiling < self._levels[self._step]:
                self._calm = 0

    def _queues_at(self, step):
        here, below = self._seconds[step], self._seconds[step - 1]
        return bool(here and below) and fmean(here) > QUEUEING * fmean(below) + NOISE_SECONDS
