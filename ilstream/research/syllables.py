"""Ainsworth and Meyer's experiment: recognising syllables in noise from the nerve's rates."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from scipy.fft import dct

from ilstream.hearing.nerve import POPULATIONS, NerveStream
from ilstream.hearing.nerve.choppers import UNIT_COUNT
from ilstream.hearing.nerve.fibres import FIBRE_COUNT
from ilstream.hearing.nerve.gammatone import FRAME_SAMPLES, SAMPLE_RATE_HZ, THRESHOLD_DB_SPL_BY_HZ
from ilstream.research.physiology import generate_paper_noise

SYLLABLES = [plosive + vowel for plosive in "bdg" for vowel in "aou"]
SCORES = ("syllable", "plosive", "vowel")
SNRS_DB = (6, 0)
# Listening conditions. The paper gives its model the same gated noise in its first two.
BURST = "burst, unadapted"
CONTINUOUS = "continuous, adapted"
RUNNING_UNADAPTED = "running noise, unadapted"
RUNNING_ADAPTED = "running noise, adapted"
CLEAN = ("clean", None)

TOKENS_PER_SYLLABLE = 70  # at most; each split draws its own training and test tokens from these
TRAINING_TOKEN_COUNT, TEST_TOKEN_COUNT = 20, 12  # of each syllable
STATE_COUNT = 4
COEFFICIENT_COUNT = 12
# Choppers' maps are averaged over independent runs, to hold as many units as the fibres' maps.
CHOPPER_RUN_COUNT = FIBRE_COUNT // UNIT_COUNT

_CHOPPERS = ("sustained", "transient")
_TOKEN = slice(1600, 3200)  # the 100 ms from the plosive's release
_SLOT_SAMPLES = 8000  # a token, and time for the hair cells to recover from it
_LEAD_SAMPLES = 6 * SAMPLE_RATE_HZ  # of noise alone, to adapt to
_FULL_SCALE_DB_SPL = (
    THRESHOLD_DB_SPL_BY_HZ[1000] + 60 - 10 * np.log10(2)
)  # an RMS of 1 is 60 dB above threshold

Condition = tuple[str, int | None]  # its name, and the SNR in dB


class Tokens(NamedTuple):
    """Syllables cut from read speech, in a random order."""

    samples: np.ndarray  # [tokens, samples], each with an RMS of 1
    labels: np.ndarray  # indices into SYLLABLES
    utterances: np.ndarray  # the recording that each was cut from


def load_tokens(token_directory: Path, rng: np.random.Generator) -> Tokens:
    """Load the Russian talker's tokens that `token_directory`'s manifest.csv lists."""
    with (token_directory / "manifest.csv").open(encoding="utf-8-sig") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["corpus"] == "festvox-ru"]
    order = rng.permutation(len(rows))
    row_syllables = np.array([row["consonant"] + row["vowel"] for row in rows])
    indices_by_syllable = [
        order[row_syllables[order] == syllable][:TOKENS_PER_SYLLABLE] for syllable in SYLLABLES
    ]
    selected = rng.permutation(np.concatenate(indices_by_syllable))
    names = [Path(rows[index]["path"]).name for index in selected]
    labels = [SYLLABLES.index(syllable) for syllable in row_syllables[selected]]
    samples = np.array(
        [soundfile.read(token_directory / "festvox-ru" / name)[0][_TOKEN] for name in names]
    )
    utterances = np.array([name.split("_")[-2] for name in names])
    return Tokens(samples / samples.std(axis=1, keepdims=True), np.array(labels), utterances)


def generate_responses(
    samples: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Condition, dict[str, np.ndarray]]]:
    """Yield each condition with every population's rates, [tokens, frames, channels]."""
    token_count, length = samples.shape
    speech = np.pad(samples, ((0, 0), (_SLOT_SAMPLES - length, 0))).ravel()
    gate = np.tile(np.arange(_SLOT_SAMPLES) >= _SLOT_SAMPLES - length, token_count)

    def simulate_nerve(
        lead_in: np.ndarray, sound: np.ndarray, tracking: bool, names: Iterable[str], seed: int
    ) -> dict[str, np.ndarray]:
        """Return each population's [adapted and unadapted, tokens, frames, channels]."""
        stream = NerveStream(
            SAMPLE_RATE_HZ, populations=names, full_scale_db_spl=_FULL_SCALE_DB_SPL, seed=seed
        )
        stream.process(lead_in)
        stream.tracking = tracking
        shape, frames = (
            (2, token_count, _SLOT_SAMPLES // FRAME_SAMPLES, -1),
            length // FRAME_SAMPLES,
        )
        maps = stream.process(sound)
        return {name: np.reshape(pair, shape)[:, :, -frames:].copy() for name, pair in maps.items()}

    def simulate_populations(
        lead_in: np.ndarray, sound: np.ndarray, tracking: bool
    ) -> list[dict[str, np.ndarray]]:
        seed = int(rng.integers(2**31))
        maps = simulate_nerve(lead_in, sound, tracking, POPULATIONS, seed)
        further_runs = [
            simulate_nerve(lead_in, sound, tracking, _CHOPPERS, seed + n)
            for n in range(1, CHOPPER_RUN_COUNT)
        ]
        for name in _CHOPPERS:
            maps[name] = np.mean([run[name] for run in (maps, *further_runs)], axis=0)
        return [{name: pair[state] for name, pair in maps.items()} for state in range(2)]

    yield CLEAN, simulate_populations(np.zeros(_LEAD_SAMPLES), speech, tracking=False)[1]
    for snr_db in SNRS_DB:
        noise = generate_paper_noise(_LEAD_SAMPLES + len(speech), rng) * 10 ** (-snr_db / 20)
        lead_in, noise = np.split(noise, [_LEAD_SAMPLES])
        adapted, unadapted = simulate_populations(lead_in, speech + gate * noise, tracking=False)
        yield (BURST, snr_db), unadapted
        yield (CONTINUOUS, snr_db), adapted
        adapted, unadapted = simulate_populations(lead_in, speech + noise, tracking=True)
        yield (RUNNING_UNADAPTED, snr_db), unadapted
        yield (RUNNING_ADAPTED, snr_db), adapted


def split_tokens(tokens: Tokens, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return training and test indices, [syllables, tokens], that share no source utterance."""
    utterances = np.unique(tokens.utterances)
    masks = tokens.labels == np.arange(len(SYLLABLES))[:, None]
    for _ in range(1000):
        is_training = np.isin(tokens.utterances, utterances[rng.random(len(utterances)) < 0.6])
        training = [
            rng.permutation(np.flatnonzero(m & is_training))[:TRAINING_TOKEN_COUNT] for m in masks
        ]
        test = [rng.permutation(np.flatnonzero(m & ~is_training))[:TEST_TOKEN_COUNT] for m in masks]
        if (
            min(map(len, training)) == TRAINING_TOKEN_COUNT
            and min(map(len, test)) == TEST_TOKEN_COUNT
        ):
            return np.array(training), np.array(test)
    raise ValueError(
        f"no split gives each syllable {TRAINING_TOKEN_COUNT} + {TEST_TOKEN_COUNT} tokens"
    )


def _fit_hmm(sequences: np.ndarray) -> Any:
    """Fit a left-to-right HMM, initialized by dividing the frames evenly among its states."""
    from hmmlearn.hmm import GaussianHMM

    token_count, frames, size = sequences.shape
    parts = [part.reshape(-1, size) for part in np.array_split(sequences, STATE_COUNT, axis=1)]
    model = GaussianHMM(STATE_COUNT, covars_prior=1.0, n_iter=4, params="mc", init_params="")
    steps = np.eye(STATE_COUNT) + np.eye(STATE_COUNT, k=1)
    model.startprob_, model.transmat_ = (
        np.eye(STATE_COUNT)[0],
        steps / steps.sum(axis=1, keepdims=True),
    )
    model.means_ = np.array([part.mean(axis=0) for part in parts])
    model.covars_ = np.array([part.var(axis=0) + 0.05 for part in parts])
    return model.fit(sequences.reshape(-1, size), [frames] * token_count)


def compute_accuracy(rates: np.ndarray, training: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Train a model for each syllable, and return the percentages correct for `SCORES`."""
    features = dct(rates.astype(float), norm="ortho")[..., :COEFFICIENT_COUNT]
    training_frames = features[training].reshape(-1, COEFFICIENT_COUNT)
    features = (features - training_frames.mean(axis=0)) / training_frames.std(axis=0)
    models = [_fit_hmm(features[indices]) for indices in training]
    likelihoods = [[model.score(features[index]) for model in models] for index in test.ravel()]
    letters = np.array([list(syllable) for syllable in SYLLABLES])
    is_correct = letters[np.argmax(likelihoods, axis=1)] == letters.repeat(test.shape[1], axis=0)
    return 100 * np.array([is_correct.all(axis=1).mean(), *is_correct.mean(axis=0)])
