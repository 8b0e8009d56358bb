"""A squid that runs beside a unit on this machine, as its output shows it."""

import time
from collections.abc import Callable
from threading import Event

from touchstone.backends.breaches import Breach
from touchstone.backends.egress.log import EgressLog, notice, parse_log
from touchstone.backends.process import Tethered
from touchstone.contracts import limits
from touchstone.errors import TouchstoneError

_PATIENCE_SECONDS = 120
_PARENT_SECONDS = 3


class Squid:
    def __init__(self, start: Callable[[Callable[[bytes], None]], Tethered]) -> None:
        """`start` starts the process, with a function to take its output."""
        self._output = bytearray()
        self._unfinished = b""
        self._ready, self._closed = Event(), Event()
        self._parents_sought, self._parents_found = 0, Event()
        self._process = start(self._receive)

    def becomes_ready(self, stop: Event) -> bool:
        if not self._wait_for(self._ready, stop):
            return False
        if self._parents_sought:  # it refuses what is for a parent until it has reached that once
            self._parents_found.wait(_PARENT_SECONDS)
        return True

    @property
    def has_ended(self) -> bool:
        return self._process.ended.is_set()

    def failure(self, remedy: str) -> TouchstoneError:
        said = self._output.decode(errors="replace").splitlines()
        cause = " ".join([line for line in said if "FATAL" in line] or said[-3:]).partition("login=")[0]
        return TouchstoneError.of("proxy_failed", f"The egress proxy did not start: {cause}", remedy)

    def breach(self) -> Breach | None:
        if len(self._output) > limits.EGRESS_LOG_BYTES:
            return Breach("output_limit", f"Its requests filled {limits.EGRESS_LOG_BYTES:,} bytes of log.")
        if self._closed.is_set() or self._process.ended.is_set():
            return Breach("lost", "Its egress proxy stopped while it ran, so the egress log is not complete.")
        return None

    def finish(self, interrupt: Callable[[], bool]) -> EgressLog:
        """Call once the pack has stopped. squid logs the tunnels that are still open as it exits.

        `interrupt` sends it SIGINT, and says whether that worked.
        """
        undisturbed = self.breach() is None
        if not self._ready.is_set():
            return EgressLog([], complete=False)
        if not interrupt():
            return self._log()._replace(complete=False)
        self._wait_for(self._closed)
        if not (log := self._log()).complete:
            self._wait_for(self._process.ended)
            log = self._log()
        return log._replace(complete=log.complete and undisturbed)

    def _wait_for(self, event: Event, stop: Event | None = None) -> bool:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not event.wait(0.05) and not self._process.ended.is_set() and time.monotonic() < deadline:
            if stop and stop.is_set():
                break
        if self._process.ended.is_set():
            self._process.drain()
        return event.is_set()

    def _log(self) -> EgressLog:
        return parse_log(self._output.decode(errors="replace"))

    def _receive(self, chunk: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            # Past the limit the end is not kept either, so the log reads as incomplete.
            if len(self._output) <= limits.EGRESS_LOG_BYTES:
                self._output += line + b"\n"
            match notice(line.decode(errors="replace")):
                case "ready":
                    self._ready.set()
                case "closed":
                    self._closed.set()
                case "has_parent":
                    self._parents_sought += 1
                case "parent_found":
                    self._parents_sought -= 1
                    if not self._parents_sought:
                        self._parents_found.set()
