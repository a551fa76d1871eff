"""For any timing, the reader gets the correct samples in order, and a count of the lost ones."""

import threading

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ilstream.audio.devices.ring_buffer import RingBuffer


def create_numbered_frames(start, count):
    return np.arange(start, start + count, dtype=np.float32)[:, None] * [1, -1]


def read_and_check(ring, position, max_frames=None):
    frames, lost = ring.read(max_frames)
    np.testing.assert_array_equal(frames, create_numbered_frames(position + lost, len(frames)))
    return position + lost + len(frames), lost


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 90), st.none() | st.integers(0, 50)), max_size=30))
def test_samples_are_lost_only_when_the_ring_overflows(steps):
    ring, written, position = RingBuffer(64, 2), 0, 0
    for count, max_frames in steps:
        ring.write(create_numbered_frames(written, count))
        written += count
        overflowed = written - position > 64
        position, lost = read_and_check(ring, position, max_frames)
        assert (lost > 0) == overflowed
    assert read_and_check(ring, position)[0] == written


def test_after_an_overrun_the_reader_gets_the_newest_frames():
    ring = RingBuffer(100, 2)
    ring.write(create_numbered_frames(0, 1000))
    frames, lost = ring.read()
    assert frames[-1, 0] == 999
    assert lost >= 950


def test_a_concurrent_writer_never_corrupts_a_read():
    ring, total = RingBuffer(20_000, 2), 4_000_000

    def write():
        for start in range(0, total, 4000):
            ring.write(create_numbered_frames(start, 4000))

    threading.Thread(target=write).start()
    position = 0
    while position < total:
        position, _ = read_and_check(ring, position)
    assert position == total
