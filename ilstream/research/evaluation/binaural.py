"""Measures binaural scoring on rendered scenes, against published ranges and formulas.

A release from masking is a difference of speech reception thresholds (SRTs): the source SNRs at
which the score is 0.5. The reference scene has the same talker and noise, both straight ahead.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
import soxr

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.meter import Meter
from ilstream.offline.analysis import analyze
from ilstream.pipeline.options import ModelChoice
from ilstream.pipeline.readings import HOP_S
from ilstream.research.evaluation.binaural_formula import predict_effective_snr_db
from ilstream.research.evaluation.binaural_heads import Head
from ilstream.research.evaluation.material import Material, scale_to_level
from ilstream.results.result import Result

Row = tuple[str, str]  # what was measured, and the figure
Layout = tuple[Head, float, Sequence[float]]  # the talker's azimuth, and those of the noises

# Diotic at 0 degrees, antiphasic at 180.
HEADPHONES = Head("headphones", np.array([0, 180]), np.array([[[1.0], [1.0]], [[1.0], [-1.0]]]))

_DURATION_S = 8
_SRT_RANGE_DB = (-28.0, 20.0)
_BISECTION_COUNT = 6
_MOVE_S = 4
_SETTLED_DB = 1.0


class BinauralEvaluation:
    """Each `measure_` method yields rows of the evidence table, the same on every call."""

    def __init__(self, material: Material, model: ModelChoice = "default") -> None:
        self._material, self._model = material, model

    def _analyze(self, samples: np.ndarray, **options: Any) -> Result:
        is_binaural = samples.ndim == 2
        samples = scale_to_level(samples)
        return analyze(samples, SAMPLE_RATE_HZ, model=self._model, binaural=is_binaural, **options)

    def _generate_sources(
        self, noise_counts: Sequence[int], noise_name: str = "speech-shaped"
    ) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Yield speech and independent noises with a total power of 1, for each count."""
        passages = self._material.generate_passages(len(noise_counts), _DURATION_S)
        talkers = self._material.generate_passages(len(noise_counts) + 1, _DURATION_S)
        next(talkers)
        for count, (rng, speech), (_, other) in zip(noise_counts, passages, talkers, strict=False):
            noises = [
                other
                if noise_name == "talker"
                else self._material.generate_noise(rng, noise_name, len(speech))
                for _ in range(count)
            ]
            yield speech, [noise / np.float32(np.sqrt(count)) for noise in noises]

    def _find_srt_db(self, speech: np.ndarray, noise: np.ndarray, **options: Any) -> float:
        """Bisect, and interpolate in the last interval. No score counts as no word understood."""
        snrs_db, scores = list(_SRT_RANGE_DB), [0.0, 1.0]
        for _ in range(_BISECTION_COUNT):
            snr_db = sum(snrs_db) / 2
            score = self._analyze(speech * 10 ** (snr_db / 20) + noise, **options).score or 0.0
            snrs_db[score > 0.5], scores[score > 0.5] = snr_db, score
        return float(np.interp(0.5, scores, snrs_db))

    def _measure_releases_db(self, layouts: list[Layout], **options: Any) -> np.ndarray:
        """Return [2, layouts]: the measured release from masking, and the formulas' prediction."""
        releases_db = []
        sources = self._generate_sources([len(noises_deg) for *_, noises_deg in layouts])
        for (head, talker_deg, noises_deg), (speech, noises) in zip(layouts, sources, strict=True):
            reference = head.render(speech, 0), head.render(np.sum(noises, axis=0), 0)
            noise = np.sum(list(map(head.render, noises, noises_deg, strict=True)), axis=0)
            scene = head.render(speech, talker_deg), noise
            measured_db = self._find_srt_db(*reference, **options) - self._find_srt_db(
                *scene, **options
            )
            predicted_db = predict_effective_snr_db(*scene) - predict_effective_snr_db(*reference)
            releases_db.append((measured_db, predicted_db))
        return np.transpose(releases_db)

    def measure_releases(self, manikins: list[Head], heads: list[Head]) -> Iterator[Row]:
        """Measure the conditions for which listeners' ranges are known."""
        conditions: dict[str, list[Layout]] = {"Antiphasic speech": [(HEADPHONES, 180, [0])] * 8}
        for head in manikins:
            conditions[f"Noise at 90 degrees, {head.name}"] = [
                (head, 0, [90]),
                (head, 0, [-90]),
            ] * 4
        conditions["Diffuse noise"] = [(head, 0, range(0, 360, 15)) for head in heads[:6]]
        for name, layouts in conditions.items():
            measured_db, _ = self._measure_releases_db(layouts)
            spread = f"{measured_db.min():.1f} to {measured_db.max():.1f}"
            yield name, f"{measured_db.mean():.1f} dB ({spread})"

    def measure_formula_errors(self, heads: list[Head]) -> Iterator[Row]:
        """Compare with the formulas: one to three noises at random azimuths, for each head."""
        rng = np.random.default_rng(0)
        for name, max_talker_deg in ("ahead", 0), ("anywhere", 180):
            layouts: list[Layout] = [
                (head, rng.uniform(-1, 1) * max_talker_deg, rng.uniform(-180, 180, count).tolist())
                for head, count in zip(heads, cycle((1, 2, 3)))
            ]
            errors_db = np.subtract(*self._measure_releases_db(layouts))
            figure = f"{abs(errors_db).mean():.2f} dB (bias {errors_db.mean():+.2f})"
            yield f"Mean error against the formulas, talker {name}, {len(heads)} heads", figure

    def measure_worst_cases(self, heads: list[Head], rooms: list[Head]) -> Iterator[Row]:
        """Compare the margin with that of the better ear, scored as mono, at three SNRs."""
        rng = np.random.default_rng(0)
        scenes = [(name, name, heads) for name in ("speech-shaped", "music", "babble", "talker")]
        for name, noise_name, receivers in [*scenes, ("rooms", "speech-shaped", rooms)]:
            differences_db = []
            sources = self._generate_sources([1] * 12, noise_name)
            for head, (speech, (noise,)) in zip(cycle(receivers), sources):
                talker_deg, noise_deg = rng.choice(head.azimuths_deg, 2)
                talker, masker = head.render(speech, talker_deg), head.render(noise, noise_deg)
                for snr_db in -6, 0, 6:
                    ears = talker * 10 ** (snr_db / 20) + masker
                    both_db, *ears_db = (self._analyze(x).margin_db for x in (ears, *ears.T))
                    if scored_db := [db for db in ears_db if db is not None]:
                        both_db = -np.inf if both_db is None else both_db
                        differences_db.append(both_db - max(scored_db))
            figure = f"{min(differences_db):+.1f} dB (mean {np.mean(differences_db):+.1f})"
            yield f"Worst of {len(differences_db)} against the better ear: {name}", figure

    def measure_mono_agreement(self, heads: list[Head]) -> Iterator[Row]:
        """Measure the largest difference from the mono score, where two ears give no gain."""
        identical: list[float] = []
        clean: list[float] = []
        for index, (speech, (noise,)) in enumerate(self._generate_sources([1] * 12)):
            mixture = speech * 10 ** ((index % 4 * 2 - 4) / 20) + noise
            rendered = heads[index % len(heads)].render(speech, 30 * index)
            for differences, mono, ears in (
                (identical, mixture, np.column_stack((mixture, mixture))),
                (clean, speech, rendered),
            ):
                scores = [self._analyze(samples).score or 0.0 for samples in (ears, mono)]
                differences.append(abs(scores[0] - scores[1]))
        yield "Identical channels against mono, worst", f"{max(identical):.3f}"
        yield "Clean speech against mono, worst", f"{max(clean):.3f}"

    def measure_settling(self, heads: list[Head]) -> Iterator[Row]:
        """Measure the time until the mean margin stays within 1 dB of its steady-noise value."""
        moves_deg = [(0, 80), (80, -80), (-60, 120), (45, -45)] * 3
        is_before = np.arange(_DURATION_S * SAMPLE_RATE_HZ)[:, None] < _MOVE_S * SAMPLE_RATE_HZ
        errors_db = []
        sources = self._generate_sources([1] * len(moves_deg))
        for head, move_deg, (speech, (noise,)) in zip(cycle(heads), moves_deg, sources):
            talker = head.render(speech, 0) * 10 ** (-6 / 20)
            before, after = (head.render(noise, azimuth_deg) for azimuth_deg in move_deg)
            moved, static = (
                self._analyze(talker + n) for n in (np.where(is_before, before, after), after)
            )
            errors_db.append(moved.block_margin_db - static.block_margin_db)
        mean_error_db = np.ma.masked_invalid(errors_db).mean(axis=0)
        unsettled_s = moved.time_s[abs(mean_error_db) > _SETTLED_DB].max(initial=_MOVE_S - HOP_S)
        yield "Settling after the noise moves", f"{max(unsettled_s + HOP_S - _MOVE_S, 0):.1f} s"

    def measure_hearing_losses(self, head: Head) -> Iterator[Row]:
        """Measure the release for noise at 90 degrees on the left."""
        listeners: dict[str, Any] = {name: name for name in ("normal", "N2", "N3")}
        for deaf, other in ("left", "right"), ("right", "left"):
            listeners[f"deaf {deaf} ear"] = {deaf: {250: 120, 8000: 120}, other: "normal"}
        for name, listener in listeners.items():
            measured_db, _ = self._measure_releases_db([(head, 0, [90])] * 3, listener=listener)
            yield f"Noise on the left, {head.name}: {name}", f"{measured_db.mean():.1f} dB"

    def measure_cost(self, head: Head) -> Iterator[Row]:
        """CPU time relative to two mono meters; the minimum of interleaved runs of each."""
        speech, (noise,) = next(self._generate_sources([1]))
        scene = scale_to_level(head.render(speech, 0) + head.render(noise, 90))
        for sample_rate, chunk_s in product((16_000, 48_000), (_DURATION_S, HOP_S)):
            ears = np.ascontiguousarray(soxr.resample(scene, SAMPLE_RATE_HZ, sample_rate))
            jobs = [self._create_job(x.copy(), sample_rate, chunk_s) for x in (ears, *ears.T)]
            both_s, *ears_s = np.min([[job() for job in jobs] for _ in range(7)], axis=0)
            yield f"Cost at {sample_rate} Hz, chunks of {chunk_s} s", f"{both_s / sum(ears_s):.2f}"

    def _create_job(self, samples: np.ndarray, rate: int, chunk_s: float) -> Callable[[], float]:
        def measure_cpu_time_s() -> float:
            start_s = time.process_time()
            meter = Meter(rate, model=self._model, binaural=samples.ndim == 2)
            for chunk in np.array_split(samples, round(_DURATION_S / chunk_s)):
                meter.process(chunk)
            return time.process_time() - start_s

        return measure_cpu_time_s
