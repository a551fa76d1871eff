"""`analyze_impulse_response`, and its result."""

from __future__ import annotations  # so that `inspect.signature` needs no matplotlib

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ilstream.acoustics import impulse_response, sweep
from ilstream.acoustics.bands import BAND_COUNT, MIN_SAMPLE_RATE_HZ, SPEECH_SPECTRUM_DB
from ilstream.acoustics.levels import convert_power_to_db
from ilstream.audio.files import open_audio_or_pair, prefix_errors
from ilstream.audio.reader import Audio
from ilstream.errors import InputError
from ilstream.notebook import get_or_create_axes
from ilstream.offline.ambient import measure_ambient
from ilstream.pipeline.options import Options
from ilstream.pipeline.readings import to_json_value
from ilstream.reports import impulse_response as room_report
from ilstream.reports.figures import get_image_format
from ilstream.reports.output_files import PathLike, write_file
from ilstream.results.impulse_response import RoomFigures
from ilstream.text import impulse_response as room_text
from ilstream.text.formatting import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DURATION_S = 300
DEFAULT_SPEECH_LEVEL_DB = 60.0  # A-weighted: the standard's talker at 1 m


class ImpulseResponseResult(RoomFigures):
    """What `analyze_impulse_response` returns. It prints as a table.

    Example:
        >>> ilstream.analyze_impulse_response([0.5, 0, 0], 48_000).sti_letter
        'A+'
    """

    @property
    def reasons(self) -> dict[str, str]:
        """Why each withheld figure is None, by attribute name."""
        return room_text.format_withheld(self)

    def summary(self) -> dict[str, Any]:
        """Collect everything but the curves.

        Returns:
            A dict of plain values, as `ilstream impulse --json` prints it.

        Example:
            >>> ilstream.analyze_impulse_response([0.5, 0, 0], 48_000).summary()["sti_method"]
            'impulse_response'
        """
        return to_json_value(self.get_values() | {"reasons": self.reasons}, 3)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each octave's decay, and any strong echo.

        Args:
            ax: the matplotlib axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Example:
            >>> ilstream.analyze_impulse_response([0.5, 0, 0], 48_000).plot().get_ylabel()
            'Level (dB)'
        """
        room_report.draw_decay(ax := get_or_create_axes(ax), self)
        return ax

    def write_plot(
        self, path: PathLike, *, title: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the picture of `plot` as an image.

        Args:
            path: an SVG file if it ends in .svg, else PNG.
            title: the heading; by default the file's name.
            overwrite: whether an existing file may be replaced.

        Returns:
            None. Raises IlstreamError if the file exists or cannot be written.

        Example:
            >>> ilstream.analyze_impulse_response([0.5, 0, 0], 48_000).write_plot("decay.svg")
        """
        name = escape_unprintable(title or Path(self.file).name)
        caption = ": ".join(filter(None, (name, room_text.format_headline(self))))
        image = room_report.render_image(self, get_image_format(path), caption)
        write_file(path, image, overwrite=overwrite)

    def write_report(
        self, path: PathLike, *, title: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the figures and the picture as one self-contained HTML page.

        Args:
            path: the output file.
            title: the heading; by default the file's name.
            overwrite: whether an existing file may be replaced.

        Returns:
            None. Raises IlstreamError if the file exists or cannot be written.

        Example:
            >>> ilstream.analyze_impulse_response([0.5, 0, 0], 48_000).write_report("decay.html")
        """
        write_file(path, room_report.render_page(self, title).encode(), overwrite=overwrite)

    def __repr__(self) -> str:
        return room_text.format_summary(self)


def analyze_impulse_response(
    source: Any,
    sample_rate: float | None = None,
    *,
    channel: int | None = None,
    ambient: Any = None,
    full_scale_db_spl: float | None = None,
    speech_level_db: float | Sequence[float] | None = None,
) -> ImpulseResponseResult:
    """Measure the STI, decay times and clarity of a room from its impulse response.

    Args:
        source: an impulse response, or a recording of `ilstream generate sweep`: anything that
            `analyze` takes, or `(samples, sample_rate)`. At most 300 s.
        sample_rate: in Hz, for samples.
        channel: the one to analyse, from 1; by default the first that is not silent.
        ambient: a recording of the noise to include in the STI. It needs `full_scale_db_spl`.
        full_scale_db_spl: the level of a full-scale sine in `ambient`.
        speech_level_db: the speech at the microphone: dB(A), or dB SPL in each of seven octaves.
            With this or a calibration, masking and the reception threshold apply. Default: 60.

    Returns:
        An `ImpulseResponseResult`, with `sti`, and `edt_s`, `t20_s`, `t30_s` and `c50_db` for
        each of `band_hz`. A figure with too little range over the noise is None, and `reasons`
        says why. Raises IlstreamError if `source` is unreadable, or is neither kind of signal.

    Example:
        >>> time_s = np.arange(96_000) / 48_000
        >>> response = np.random.default_rng(0).normal(size=96_000) * 10 ** (-3 * time_s) / 10
        >>> room = ilstream.analyze_impulse_response((response, 48_000))
        >>> round(room.sti, 1), round(room.t30_s[room.band_hz.index(1000)], 1)
        (0.6, 1.0)
    """
    conditions = resolve_conditions(
        channel, ambient, full_scale_db_spl, speech_level_db, sample_rate
    )
    return measure_response(source, sample_rate, conditions)


class Conditions(NamedTuple):
    """The validated options of `analyze_impulse_response`."""

    options: Options
    speech_level_db: list[float] | None
    ambient_level_db: list[float] | None


def resolve_conditions(
    channel: int | None,
    ambient: Any,
    full_scale_db_spl: float | None,
    speech_level_db: float | Sequence[float] | None,
    sample_rate: float | None = None,
    track: int | None = None,
) -> Conditions:
    """Validate the options of `analyze_impulse_response`, and measure the ambient noise."""
    options = Options(channel=channel, track=track, full_scale_db_spl=full_scale_db_spl)
    speech_db = ambient_db = None
    if speech_level_db is not None or full_scale_db_spl is not None:
        speech_db = _expand_speech_level(speech_level_db)
    if ambient is not None:
        if full_scale_db_spl is None:
            raise InputError(
                "an impulse response has no level, so the ambient noise must be calibrated: "
                "add --full-scale-db-spl"
            )
        powers = np.array(measure_ambient(ambient, channel, sample_rate))
        ambient_db = convert_power_to_db(powers, full_scale_db_spl).tolist()
    return Conditions(options, speech_db, ambient_db)


def measure_response(
    source: Any, sample_rate: float | None, conditions: Conditions
) -> ImpulseResponseResult:
    """Analyse one response or recorded sweep under `conditions`."""
    options, speech_db, ambient_db = conditions
    channel = options.channel
    with open_audio_or_pair(source, sample_rate, track=options.track, downmix=False) as audio:
        options.check_channel(audio.channels, audio.name)
        frames = _read_frames(audio)
    with prefix_errors(audio.name):
        notes = list(audio.notes)
        if channel is None:
            peaks = np.ptp(frames, axis=0)
            channel = int(np.argmax(peaks >= 0.01 * peaks.max())) + 1
            if audio.channels > 1:
                notes.append(
                    room_text.CHANNEL_NOTE.format(channel=channel, channel_count=audio.channels)
                )
        response, signal = _extract_response(frames[:, channel - 1], audio.sample_rate)
    if 16_000 <= audio.sample_rate < MIN_SAMPLE_RATE_HZ:
        notes.append(room_text.BAND_LIMITED_NOTE)
    if signal == "sweep" and np.count_nonzero(abs(abs(frames[:, channel - 1]) - 1) < 1e-3) > 100:
        notes.append(room_text.CLIPPING_NOTE)
    energy_db = impulse_response.compute_energy_curve(response)
    return ImpulseResponseResult(
        file=audio.name,
        signal=signal,
        sample_rate=audio.sample_rate,
        channel=channel,
        bands=impulse_response.analyze_bands(response),
        transfer=impulse_response.compute_transfer(response),
        energy_db=energy_db,
        echoes=impulse_response.find_echoes(energy_db),
        speech_level_db=speech_db,
        ambient_level_db=ambient_db,
        notes=notes,
    )


def _expand_speech_level(level_db: float | Sequence[float] | None) -> list[float]:
    try:
        levels_db = np.ravel(DEFAULT_SPEECH_LEVEL_DB if level_db is None else level_db)
    except ValueError:  # a ragged list
        levels_db = np.zeros(0)
    is_numeric = levels_db.dtype.kind in "iuf" and len(levels_db) in (1, BAND_COUNT)
    if not (is_numeric and ((levels_db >= 0) & (levels_db <= 140)).all()):
        raise InputError(
            f"the speech level must be one or {BAND_COUNT} numbers from 0 to 140 dB, "
            f"not {level_db!r}"
        )
    return (levels_db + (SPEECH_SPECTRUM_DB if len(levels_db) == 1 else 0.0)).tolist()


def _read_frames(audio: Audio) -> np.ndarray:
    """Return all of `audio` as [frames, channels]."""
    blocks, frame_count = [], 0
    for samples in audio.iter_blocks():
        blocks.append(samples.reshape(len(samples), -1))
        frame_count += len(samples)
        if frame_count > MAX_DURATION_S * audio.sample_rate:
            break
    with prefix_errors(audio.name):
        if not frame_count:
            raise InputError("there is no audio")
        if frame_count > MAX_DURATION_S * audio.sample_rate:
            raise InputError(f"over {MAX_DURATION_S} s long: cut it to the sweep and its decay")
        if not all(np.isfinite(block).all() for block in blocks):
            raise InputError("it has NaN or infinite samples")
    return np.concatenate(blocks)


def _extract_response(samples: np.ndarray, sample_rate: int) -> tuple[np.ndarray, str]:
    """Return the trimmed response at 48 kHz, and the kind of signal that `samples` are."""
    import soxr

    if not np.ptp(samples):
        raise InputError("it is silent")
    # The leading zeros keep the resampler's response to a direct sound at sample 0.
    samples = padded = np.pad(samples.astype(float), (sample_rate // 50, 0))
    if sample_rate != sweep.SAMPLE_RATE_HZ:
        samples = soxr.resample(padded, sample_rate, sweep.SAMPLE_RATE_HZ)
        # Padding must stay zero, or it would be taken for the noise floor.
        samples[(np.flatnonzero(padded)[-1] + 8) * sweep.SAMPLE_RATE_HZ // sample_rate :] = 0
    if (response := sweep.deconvolve_sweep(samples)) is not None:
        return impulse_response.trim_response(response), "sweep"
    impulse_response.validate_decay(samples)
    return impulse_response.trim_response(samples), "impulse_response"
