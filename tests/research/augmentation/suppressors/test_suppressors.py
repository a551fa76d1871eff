"""Every suppressor keeps its input's timing, length and scale."""

import pickle
import zipfile

import numpy as np
import pytest
from scipy import signal

from ilstream.errors import InputError
from ilstream.research.augmentation.suppressors import (
    CLASSICAL_SUPPRESSORS,
    HELD_OUT_SUPPRESSORS,
    TRAINING_SUPPRESSORS,
    apply_flawed_oracle,
    load_suppressors,
)

torch = pytest.importorskip("torch", reason='needs PyTorch: pip install ".[train]"')

from tests.research.augmentation.suppressors import mock_weights  # noqa: E402

pytestmark = pytest.mark.slow


@pytest.fixture
def voice(speech):
    return speech[:48_001] / speech[:48_001].std()


@pytest.fixture
def noise(voice):
    return np.random.default_rng(0).standard_normal(len(voice), np.float32) / 2


@pytest.fixture
def load_mock(tmp_path):
    def load_mock(name, is_transparent):
        directory = tmp_path / "files" / name
        directory.mkdir(parents=True)
        torch.manual_seed(0)
        getattr(mock_weights, f"write_{name}")(directory, is_transparent)
        suppress = pickle.loads(pickle.dumps(load_suppressors(tmp_path, [name])[name]))
        return lambda samples: suppress(np.random.default_rng(0), samples)

    return load_mock


def measure_delay(output, original):
    return signal.correlate(np.diff(output), np.diff(original)).argmax() - len(original) + 2


def measure_snr_db(output, voice):
    """Return the SNR after the best gain, so that attenuation alone gains nothing."""
    squared_correlation = np.corrcoef(output, voice)[0, 1] ** 2
    return 10 * np.log10(squared_correlation / (1 - squared_correlation))


@pytest.mark.parametrize("name", ["rnnoise", *CLASSICAL_SUPPRESSORS])
def test_a_library_suppressor_lowers_the_noise_without_delay(name, voice, noise):
    suppress, rng = load_suppressors(None, [name])[name], np.random.default_rng(1)
    output = suppress(rng, voice + noise)
    assert (output.shape, output.dtype) == (voice.shape, np.float32)
    assert measure_delay(output, voice) == 0
    gain_on_speech = output @ voice / (voice @ voice)
    assert 0.2 < gain_on_speech < 1.1
    assert suppress(rng, noise)[32_000:].std() < 0.7 * gain_on_speech * noise.std()


def test_the_flawed_oracle_raises_the_snr(voice, noise):
    output = apply_flawed_oracle(np.random.default_rng(0), voice, noise)
    assert measure_snr_db(output, voice) > measure_snr_db(voice + noise, voice) + 3


@pytest.mark.parametrize("name", ["dtln", "gtcrn", "ulunas", "spiking_fullsubnet"])
def test_a_constant_mask_only_scales_the_input(name, load_mock, voice):
    thread_count = torch.get_num_threads()
    np.testing.assert_allclose(load_mock(name, True)(voice), voice / 2, atol=0.01)
    assert torch.get_num_threads() == thread_count


def test_arnndn_has_no_delay(load_mock, voice):
    output = load_mock("arnndn", True)(voice)
    assert (len(output), measure_delay(output, voice)) == (len(voice), 0)
    assert output.std() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", ["dtln", "gtcrn", "ulunas"])
def test_a_causal_network_ignores_later_frames(name, load_mock, voice):
    suppress = load_mock(name, False)
    first, second = suppress(voice), suppress(np.r_[voice[:24_000], voice[24_000:][::-1]])
    np.testing.assert_allclose(first[: 24_000 - 512], second[: 24_000 - 512], atol=1e-3)
    assert measure_snr_db(first, voice) < 60  # the mask is not constant


def test_a_checkpoint_cannot_run_code(tmp_path, voice):
    (tmp_path / "files/gtcrn").mkdir(parents=True)
    torch.save({"model": zipfile.ZipInfo()}, tmp_path / "files/gtcrn/model.tar")
    with pytest.raises(pickle.UnpicklingError):
        load_suppressors(tmp_path, ["gtcrn"])["gtcrn"](np.random.default_rng(0), voice)


def test_unknown_names_and_missing_weights_are_named(tmp_path):
    assert not set(HELD_OUT_SUPPRESSORS) & set(TRAINING_SUPPRESSORS)
    with pytest.raises(InputError, match="unknown suppressor 'other'"):
        load_suppressors(tmp_path, ["other"])
    with pytest.raises(InputError, match=r"no weights at .*dtln"):
        load_suppressors(tmp_path)
