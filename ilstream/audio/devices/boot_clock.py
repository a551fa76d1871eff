"""A monotonic clock that includes system sleep, for measuring lost audio."""

import sys
import time


def get_boot_time_s() -> float:
    """Return a monotonic time. Unlike `time.monotonic`, it advances while macOS or Linux sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()
