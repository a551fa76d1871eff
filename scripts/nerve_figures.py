"""Measure the nerve model, and draw its images for docs/nerve.md.

python scripts/nerve_figures.py DATA/speech/validation docs/images
"""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure

from ilstream import rate_maps
from ilstream.hearing.nerve import CENTRES_HZ, TITLES
from ilstream.hearing.nerve.choppers import SUSTAINED, TRANSIENT
from ilstream.hearing.nerve.gammatone import SAMPLE_RATE_HZ, THRESHOLDS_DB_SPL
from ilstream.hearing.nerve.hair_cells import STEP_S
from ilstream.reports.rate_maps import draw_rate_maps
from ilstream.research import physiology
from ilstream.research.physiology import find_channel, generate_paper_noise, scale_to_db_spl

LEVELS_DB = np.arange(-15, 125, 3)  # above the audiogram


def print_rate_level_functions() -> None:
    for population in "low", "high":
        for channel in map(find_channel, (100, 150, 250, 400, 500, 1000, 2000, 4000, 7000)):
            levels_db_spl = LEVELS_DB + THRESHOLDS_DB_SPL[channel]
            rates = physiology.measure_rate_level_function(population, channel, levels_db_spl)
            fibre = physiology.summarize_rate_level(LEVELS_DB, rates)
            print(f"{population}, {CENTRES_HZ[channel]:.0f} Hz: {fibre}")


def print_speech_responses(speech_directory: Path, rng: np.random.Generator) -> None:
    """For each subdirectory, print the response to speech at 65 dB SPL, alone and in noise."""
    for corpus in sorted(path for path in speech_directory.iterdir() if path.is_dir()):
        shifts_db = []
        rate_changes: list[np.ndarray] = []
        for path in sorted(corpus.glob("*.flac")):
            speech, rate_hz = soundfile.read(path)
            shifts_db.append(
                rate_maps(scale_to_db_spl(speech, 65), rate_hz, populations=()).shift_db.max()
            )
            if rate_hz == SAMPLE_RATE_HZ and len(rate_changes) < 10:
                rate_changes.append(physiology.measure_rate_change(speech, rng))
        shifted_count = np.sum(np.array(shifts_db) >= 3)
        print(f"{corpus.name}: {shifted_count} of {len(shifts_db)} shift a channel by 3 dB or more")
        print(f"  largest shift {max(shifts_db):.1f} dB")
        if rate_changes:
            adapted, unadapted = np.mean(rate_changes, axis=0).round(1)
            print(f"  change in noise (mean, 50, 10 ms): adapted {adapted}, unadapted {unadapted}")


def draw_physiology(rng: np.random.Generator) -> Figure:
    figure = Figure(figsize=(12, 4.4), dpi=100, layout="constrained")
    axes = figure.subplot_mosaic([["rates", "sustained", "cv"], ["rates", "transient", "cv"]])
    noise = scale_to_db_spl(generate_paper_noise(5 * SAMPLE_RATE_HZ, rng), 60)
    for population, colour in ("low", "C0"), ("high", "C1"):
        for background, style, label in (None, "-", ""), (noise, "--", ", adapted"):
            rates = physiology.measure_rate_level_function(
                population, find_channel(1000), LEVELS_DB, background
            )
            axes["rates"].plot(LEVELS_DB, rates, style, color=colour, label=population + label)
    axes["rates"].set(xlabel="1 kHz tone (dB SPL)", ylabel="spikes/s", title="Fibres")
    axes["rates"].legend(title="Threshold")

    starts_s = np.arange(0, 0.05, 0.004)
    for name, unit, colour in ("sustained", SUSTAINED, "C2"), ("transient", TRANSIENT, "C4"):
        trials = physiology.simulate_chopper_trials(unit, 30, 0.1)
        histogram = trials.mean(axis=0)[: round(0.05 / STEP_S)] / STEP_S
        axes[name].stairs(
            histogram, np.linspace(0, 50, len(histogram) + 1), fill=True, color=colour
        )
        axes[name].set(title=TITLES[name], xlabel="Time from onset (ms)", ylabel="spikes/s")
        variations = [
            physiology.measure_regularity(trials, start, start + 0.004)[1] for start in starts_s
        ]
        axes["cv"].plot(1000 * starts_s + 2, variations, ".-", color=colour, label=name)
        for window_s in (0, 0.005), (0.02, 0.05):
            interval_s, variation = physiology.measure_regularity(trials, *window_s)
            print(f"{name}, {window_s} s: {1000 * interval_s:.1f} ms, CV {variation:.2f}")
    axes["cv"].set(xlabel="Time from onset (ms)", ylabel="CV of intervals", title="Regularity")
    axes["cv"].legend()
    return figure


def draw_maps(rng: np.random.Generator) -> Figure:
    """Draw the demo's speech, in the paper's noise at 6 dB SNR from 4 to 14 s."""
    speech = soundfile.read(files("ilstream.audio") / "demo.flac", frames=18 * SAMPLE_RATE_HZ)[0]
    noise = generate_paper_noise(10 * SAMPLE_RATE_HZ, rng) * speech.std() / 2
    return draw_rate_maps(rate_maps(speech + np.pad(noise, 4 * SAMPLE_RATE_HZ), SAMPLE_RATE_HZ))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure and draw the nerve model.")
    parser.add_argument("speech", type=Path, help="a directory of directories of clean FLAC speech")
    parser.add_argument("images", type=Path, help="the output directory for the images")
    arguments = parser.parse_args()

    rng = np.random.default_rng(0)
    print_rate_level_functions()
    print_speech_responses(arguments.speech, rng)
    draw_physiology(rng).savefig(arguments.images / "nerve-physiology.png")
    draw_maps(rng).savefig(arguments.images / "nerve-maps.jpg", pil_kwargs={"quality": 85})


if __name__ == "__main__":
    main()
