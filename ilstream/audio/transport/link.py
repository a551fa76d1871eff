"""What all network transports share: parameters, discontinuities and the retry policy."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from ilstream.audio.devices.boot_clock import get_boot_time_s


@dataclass(frozen=True, kw_only=True)
class TransportParameters:
    """Timeouts and retry limits."""

    open_timeout_s: float = 8.0  # of FFmpeg's protocols
    read_timeout_s: float = 4.0  # likewise
    http_timeout_s: float = 10.0  # longer, since a one-time link cannot be requested again
    retry_delay_s: float = 0.5
    reconnect_timeout_s: float = 10.0  # a live run has none
    burst_window_s: float = 0.75  # after connecting, the time in which buffered audio arrives
    segment_attempt_count: int = 3  # for an HLS segment that gets an error status
    live_segment_count: int = 3  # a live run starts this far from the end of a playlist


class Discontinuity(NamedTuple):
    """The bytes that follow need a new decoder."""

    gap_s: float | None = None  # None if it has to be measured
    may_overlap: bool = False  # whether the next audio may repeat earlier audio
    expected_s: float = 0.0  # the declared duration since the last discontinuity, if any


class Link:
    """The state of a transport. Its thread writes it; the reader sets `stop` and pops `faults`."""

    def __init__(self, params: TransportParameters, *, is_live_run: bool) -> None:
        self.params, self.is_live_run, self.stop = params, is_live_run, threading.Event()
        self.has_timeout = True
        self.faults: deque[str] = deque(maxlen=16)
        self.failed_at_s: float | None = None  # the start of the current outage
        self.is_real_time = True  # whether audio is lost during an outage
        self.has_stopped = False  # whether reconnecting timed out
        self.missing_ratio: float | None = 0.0  # bytes unreceived over received; None: unknown
        self.track_selection: tuple[tuple[int], tuple[str, ...]] | None = None

    def record_failure(self, reason: str) -> None:
        """Start an outage, unless one is in progress."""
        if self.failed_at_s is None:
            self.failed_at_s = get_boot_time_s()
            self.faults.append(reason)

    def wait_to_retry(self, reason: str) -> bool:
        """Record a failure, and wait for the retry delay. Return False to give up."""
        self.record_failure(reason)
        self.has_stopped = self.has_timeout and self.has_timed_out()
        return not (self.has_stopped or self.stop.wait(self.params.retry_delay_s))

    def has_timed_out(self) -> bool:
        """Return whether the current outage has lasted longer than the reconnect timeout."""
        now_s = get_boot_time_s()
        return now_s - (self.failed_at_s or now_s) > self.params.reconnect_timeout_s
