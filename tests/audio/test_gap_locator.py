"""Load may cost a marked gap, but every frame that is delivered keeps its true time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ilstream.audio.devices.gap_locator import GapLocator, InputBlock

SAMPLE_RATE, BLOCK_LENGTH, BLOCK_S = 1000, 25, 0.025


def get_capture_times_s(duration_s):
    return np.arange(1, round(duration_s / BLOCK_S) + 1) * BLOCK_S


def locate_gaps(captured_s, arrivals_s, overflow_indices=()):
    """Return the gaps' durations, and each output block's assigned time minus its capture time."""
    locator = GapLocator(SAMPLE_RATE)
    for index, (time_s, arrival_s) in enumerate(zip(captured_s, arrivals_s, strict=True)):
        frames = np.full(BLOCK_LENGTH, time_s)
        start_frame = index * BLOCK_LENGTH
        locator.add_block(InputBlock(frames, start_frame, arrival_s, index in overflow_indices))
    gaps_s = np.array([lost_count for lost_count, _ in locator.output]) / SAMPLE_RATE
    errors_s = np.cumsum(gaps_s + BLOCK_S) - [frames[0] for _, frames in locator.output]
    return gaps_s[gaps_s > 0], errors_s


def delay_arrivals(captured_s, stall_s, speed, start_s=2.0):
    """Return arrivals for a process that stalls, and then drains at `speed` times real time."""
    draining_s = start_s + stall_s + (captured_s - start_s) / speed
    return np.where(captured_s > start_s, np.maximum(captured_s, draining_s), captured_s)


@pytest.mark.parametrize("drift", [-0.004, 0, 0.004])
def test_drift_jitter_and_short_stalls_are_not_losses(drift):
    rng = np.random.default_rng(0)
    captured_s = get_capture_times_s(300)
    stalls_s = (rng.random(len(captured_s)) < 0.003) * rng.uniform(0, 2, len(captured_s))
    due_s = captured_s * (1 + drift) + rng.uniform(0, 0.05, len(captured_s)) + stalls_s
    gaps_s, errors_s = locate_gaps(captured_s, np.maximum.accumulate(due_s))
    assert (len(gaps_s), len(errors_s) > len(captured_s) - 100) == (0, True)


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.floats(0.1, 10), st.floats(1.3, 100), st.sampled_from([0.001, 0.15, 0.4]))
def test_a_backlog_that_drains_slowly_shifts_no_frame(stall_s, speed, time_slice_s):
    captured_s = get_capture_times_s(50)
    arrivals_s = np.ceil(delay_arrivals(captured_s, stall_s, speed) / time_slice_s) * time_slice_s
    _, errors_s = locate_gaps(captured_s, arrivals_s)
    assert len(errors_s) > 200
    np.testing.assert_allclose(errors_s, 0, atol=1e-6)


@pytest.mark.parametrize("is_reported", [False, True])
@pytest.mark.parametrize("lost_s", [0.15, 1.0, 7.0, 600.0])
def test_a_loss_becomes_one_gap_at_its_true_position(lost_s, is_reported):
    captured_s = get_capture_times_s(10)
    captured_s[200:] += lost_s
    jitter_s = np.random.default_rng(0).uniform(0, 0.02, len(captured_s))
    gaps_s, errors_s = locate_gaps(captured_s, captured_s + jitter_s, [200] * is_reported)
    assert gaps_s == pytest.approx([lost_s], abs=0.03)
    assert (len(errors_s), np.abs(errors_s).max() < 0.03) == (400, True)


def test_buffered_frames_from_before_a_loss_are_not_placed_after_it():
    captured_s = get_capture_times_s(10)
    captured_s[240:] += 7  # the host's buffer kept the first second of an 8 s stall
    _, errors_s = locate_gaps(captured_s, delay_arrivals(captured_s, 8, 1000, start_s=5))
    assert len(errors_s) >= 360
    assert np.count_nonzero(np.abs(errors_s) > 0.03) <= 4  # within the jitter allowance of the loss


def test_a_loss_is_retracted_if_the_frames_arrive_after_all():
    captured_s = get_capture_times_s(20)
    is_delayed = (captured_s > 2) & (captured_s < 8)
    gaps_s, errors_s = locate_gaps(captured_s, np.maximum.accumulate(captured_s + 3 * is_delayed))
    assert len(gaps_s) == 2
    assert np.abs(errors_s[-300:]).max() < 0.09


def test_a_device_that_keeps_losing_frames_is_still_metered():
    captured_s = get_capture_times_s(20) * 1.1
    gaps_s, errors_s = locate_gaps(captured_s, captured_s)
    assert len(errors_s) > 600
    assert len(gaps_s) > 10
