"""The public features, and their axes."""

import numpy as np
import pytest

import ilstream


def create_tone(hz, rate_hz, duration_s=2.0):
    return 0.1 * np.sin(2 * np.pi * hz * np.arange(round(duration_s * rate_hz)) / rate_hz)


@pytest.mark.parametrize("rate_hz", [8000, 11_025, 16_000, 44_100])
def test_a_tone_peaks_at_its_time_and_frequency_at_any_sample_rate(rate_hz):
    features = ilstream.features(np.pad(create_tone(1000, rate_hz, 1), (rate_hz, 0)), rate_hz)
    assert (features.spectrogram.shape, features.cortex.shape) == ((400, 128), (19, 6, 10, 128))
    assert features.time_s[[0, -1]] == pytest.approx([0.125, 1.925])
    channel = features.spectrogram[-1].argmax()
    assert features.frequency_hz[channel] == pytest.approx(1000, rel=0.06)
    is_on = features.spectrogram[:, channel] > features.spectrogram[-1, channel] / 2
    assert features.frame_time_s[is_on.argmax()] == pytest.approx(1.015, abs=0.011)


@pytest.mark.parametrize("hz", [4, 16])
def test_a_modulation_peaks_at_its_rate(hz):
    features = ilstream.features(
        create_tone(1000, 22_050) * (1 + 9 * create_tone(hz, 22_050)), 22_050
    )
    assert abs(features.rate_hz[features.cortex[10:].mean(axis=(0, 1, 3)).argmax()]) == hz


def test_streamed_features_equal_those_of_the_whole_signal(speech):
    whole, stream = ilstream.features(speech[:50_000], 16_000), ilstream.FeatureStream(16_000)
    parts = [stream.process(chunk) for chunk in np.array_split(speech[:50_000], 77)]
    for name in ("spectrogram", "frame_time_s", "cortex", "time_s"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole, name), rtol=1e-4, atol=1e-7)
    with pytest.raises(ilstream.IlstreamError, match="one channel"):
        stream.process(np.zeros((100, 2)))


def test_features_use_the_selected_channel(speech):
    stereo = np.stack([create_tone(100, 16_000), speech[:32_000]], axis=1)
    for channel, column in ((None, 1), (1, 0)):
        np.testing.assert_array_equal(
            ilstream.features(stereo, 16_000, channel=channel).cortex,
            ilstream.features(stereo[:, column], 16_000).cortex,
        )


@pytest.mark.parametrize(("sample_count", "frame_count"), [(0, 0), (1000, 12)])
def test_input_shorter_than_a_block_has_frames_but_no_block(sample_count, frame_count):
    features = ilstream.features(np.zeros(sample_count), 16_000)
    assert (len(features.spectrogram), features.cortex.shape) == (frame_count, (0, 6, 10, 128))
