"""Take the manual's screenshots of a report and a survey, from the demo's speech and simulation.

python scripts/page_pictures.py docs/images
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image, ImageDraw
from scipy.signal import fftconvolve

from ilstream.acoustics.stipa.signal import generate_stipa
from ilstream.audio.sources.demo import DEMO_PATH
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.augmentation import maskers

_NOISES = ((20, 28, -6), (40, 55, -2), (66, 70, -22))  # start_s, end_s and snr_db
_HALL_RT60_S, _HALL_SAMPLE_RATE = 1.4, 24_000
_SURVEY_OPTIONS = (
    *("--plan", "plan.png", "--positions", "seats.csv"),
    *("--title", "A simulated hall", "--client", "An example"),
)


def write_lecture(speech: np.ndarray, path: Path) -> None:
    rng, lecture = np.random.default_rng(0), np.resize(speech, 90 * SAMPLE_RATE_HZ)
    for start_s, end_s, snr_db in _NOISES:
        part = lecture[start_s * SAMPLE_RATE_HZ : end_s * SAMPLE_RATE_HZ]
        part += maskers.scale_to_snr(part, maskers.generate_pink_noise(rng, len(part)), snr_db)
    soundfile.write(path, 0.3 * lecture, SAMPLE_RATE_HZ)


def write_hall(directory: Path) -> None:
    """Write STIPA as heard at twelve seats, with a floor plan and a table of the seats."""
    rng, rate = np.random.default_rng(0), _HALL_SAMPLE_RATE
    signal, time_s = generate_stipa(rate)[: 20 * rate], np.arange(2 * rate) / rate
    plan = Image.new("RGB", (1500, 700), "white")
    draw = ImageDraw.Draw(plan)
    draw.rectangle((10, 10, 1490, 690), outline="#444", width=6)
    draw.rectangle((10, 200, 200, 500), fill="#eee", outline="#444", width=3)
    draw.text((105, 350), "Stage", fill="#444", anchor="mm", font_size=30)
    plan.save(directory / "plan.png")
    (directory / "hall").mkdir()
    rows = ["position,x,y"]
    for seat, (x, y) in enumerate(product((400, 700, 1000, 1300), (150, 350, 550)), 1):
        distance_m = np.hypot(x - 150, y - 350) / 50
        room = rng.standard_normal(len(time_s)) * 10 ** (-3 * time_s / _HALL_RT60_S)
        room *= 0.13 / np.linalg.norm(room)
        room[0] = 1 / distance_m
        samples = fftconvolve(signal, room)[2 * rate : len(signal)]
        samples += rng.normal(0, 0.0001 * distance_m, len(samples))
        soundfile.write(directory / "hall" / f"seat{seat}.wav", samples, rate)
        rows.append(f"seat{seat},{x},{y}")
    (directory / "seats.csv").write_text("\n".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path, help="for report.png and survey.png")
    parser.add_argument("--only", choices=("report", "survey"), help="take just this screenshot")
    parser.add_argument("--browser", default="chromium", help="Chromium's or Chrome's command")
    args = parser.parse_args()
    speech, _ = soundfile.read(DEMO_PATH, dtype="float32")
    with tempfile.TemporaryDirectory() as directory:
        write_lecture(speech, Path(directory, "lecture.wav"))
        write_hall(Path(directory))
        pages = {
            "report": (["analyze", "lecture.wav"], 1180),
            "survey": (["compare", "hall", *_SURVEY_OPTIONS], 1180),
        }
        for name, (arguments, height) in pages.items():
            if args.only not in (None, name):
                continue
            page, image_path = (
                Path(directory, f"{name}.html"),
                args.output_directory.resolve() / f"{name}.png",
            )
            command = [sys.executable, "-m", "ilstream", *arguments, "--report", str(page)]
            subprocess.run(command, cwd=directory, check=True)
            browser_options = "--headless", "--hide-scrollbars", f"--window-size=1100,{height}"
            subprocess.run(
                [args.browser, *browser_options, f"--screenshot={image_path}", page], check=True
            )


if __name__ == "__main__":
    main()
