"""One result as labelled rows, for the terminal, the report and a notebook."""

from typing import TYPE_CHECKING

import numpy as np

from ilstream.listeners.hearing_loss import ASSUMED_TALKER_DB_SPL
from ilstream.text.advice import format_level_action
from ilstream.text.binaural import TWO_EARS, format_binaural_summary
from ilstream.text.diagnosis import (
    format_listener,
    format_margin,
    format_rt60,
    format_snr,
)
from ilstream.text.formatting import (
    escape_unprintable,
    format_frequency,
    format_time_span,
    format_timestamp,
)
from ilstream.text.page import format_marker
from ilstream.text.ratings import SCORE_BANDS, is_good
from ilstream.text.stipa import format_level_rows, format_sti_rows
from ilstream.text.tables import format_channel_scores, format_flag_durations

if TYPE_CHECKING:
    from ilstream.results.result import Result

LabelledRow = tuple[str, str]

_MAX_STRETCH_COUNT = 5
_MAX_MASKED_COUNT = 3
_MAX_ONSET_COUNT = 8


def format_summary(result: Result) -> str:
    """Return the summary of one recording for a terminal."""
    lines = [f"  {label:<12} {text}" for label, text in format_summary_rows(result)]
    return "\n".join([escape_unprintable(result.file), *lines])


def format_summary_rows(result: Result) -> list[LabelledRow]:
    """Return the verdict, the advice and the worst stretches, followed by the details."""
    if result.score is None:
        label = "Test signal" if result.has_test_signal else "No score"
        return [(label, result.headline), *format_detail_rows(result)]
    worst = [
        f"{format_time_span(stretch.start_s, stretch.end_s)}, {format_marker(stretch)}"
        for stretch in result.ranked_stretches
    ]
    quiet = [
        f"{format_time_span(start_s, end_s)}: {format_level_action(deficit_db)}"
        for start_s, end_s, deficit_db in result.quiet_stretches
    ]
    return [
        ("Score", result.headline),
        *([("Advice", result.advice)] if result.advice else []),
        *_label_first_row("Worst", worst),
        *_label_first_row("Quiet", quiet),
        ("Onsets", _format_onsets(result)),
        *format_detail_rows(result),
    ]


def format_detail_rows(result: Result) -> list[LabelledRow]:
    """Return the figures that follow the verdict."""
    rows = [("Masked", _format_masked_time(result))] if result.masked_s else []
    if loudness := _format_loudness(result):
        rows.append(("Loudness", loudness))
    if result.score is None:
        rows += format_sti_rows(result)
    else:
        percentiles = ", ".join(f"{p}th {il:.2f}" for p, il in result.percentiles.items())
        rows += [
            ("Margin", format_margin(result.margin_db or 0.0)),
            *_format_room_rows(result),
            ("Speech", _format_band_shares(result)),
            ("Percentiles", percentiles),
            ("Threshold", _format_share_under_threshold(result)),
        ]
    rows += format_level_rows(result)
    if result.score is not None or not result.has_test_signal:
        rows.append(("Listener", format_listener(result.listener)))
    if result.score_by_listener:
        rows.append(("By listener", _format_listener_scores(result, result.score_by_listener)))
    if binaural := result.diagnosis.binaural:
        rows.append((TWO_EARS, format_binaural_summary(binaural)))
    elif scores := format_channel_scores(result.channel_scores):
        rows.append(("Channels", scores))
    rows.append(("Audio", _format_audio(result)))
    if result.dialogue_offset_s is not None:
        rows.append(("Stem", f"found in the mix, offset by {result.dialogue_offset_s:+z.3f} s"))
    if result.flagged_s:
        rows.append(("Flags", format_flag_durations(result.flagged_s)))
    rows += [("Note", note) for note in result.notes]
    rows.append(("Model", escape_unprintable(f"{result.model}, version {result.model_version}")))
    return rows


def _label_first_row(label: str, texts: list[str]) -> list[LabelledRow]:
    if len(texts) > _MAX_STRETCH_COUNT:
        texts = [*texts[:_MAX_STRETCH_COUNT], f"and {len(texts) - _MAX_STRETCH_COUNT} more"]
    return [("" if index else label, text) for index, text in enumerate(texts)]


def _format_onsets(result: Result) -> str:
    text = ", ".join(
        format_timestamp(onset.time_s) + (f" ({onset.cause})" if onset.cause else "")
        for onset in result.onsets[:_MAX_ONSET_COUNT]
    )
    omitted_count = len(result.onsets) - _MAX_ONSET_COUNT
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text or "none"


def _format_masked_time(result: Result) -> str:
    """Return the total masked time, and the longest stretches of it."""
    text = f"{format_timestamp(result.masked_s)} of loud sound with no talker detected"
    stretches = sorted(result.masked_stretches, key=lambda each: each.start_s - each.end_s)
    spans = [format_time_span(*each[:2]) for each in sorted(stretches[:_MAX_MASKED_COUNT])]
    omitted_count = len(stretches) - _MAX_MASKED_COUNT
    suffix = f" and {omitted_count} shorter" if omitted_count > 0 else ""
    return f"{text}, not in the score ({', '.join(spans)}{suffix})"


def _format_loudness(result: Result) -> str:
    parts = {
        "programme": result.programme_lufs,
        "dialogue": result.dialogue_lufs,
        "background under dialogue": result.background_lufs,
    }
    return ", ".join(f"{name} {lufs:.1f} LUFS" for name, lufs in parts.items() if lufs is not None)


def _format_room_rows(result: Result) -> list[LabelledRow]:
    """Return the STI, reverberation time, SNR and level, as far as the model gives them."""
    rows = format_sti_rows(result)
    if result.rt60_s is not None:
        rows.append(("Reverb time", format_rt60(result.rt60_s, result.rt60_range_s)))
    if result.snr_db is not None:
        rows.append(("SNR", format_snr(result.snr_db, result.snr_range_db)))
    if result.band_snr_db and not result.snr_range_db:
        octaves = zip(result.band_hz, result.band_snr_db, strict=True)
        text = ", ".join(f"{format_frequency(hz)} {snr_db:+z.0f} dB" for hz, snr_db in octaves)
        rows.append(("By octave", text))
    if result.talker_db_spl is not None:
        rows.append(("Talker", f"{result.talker_db_spl:.0f} dB SPL"))
    return rows


def _format_listener_scores(result: Result, scores: dict[str, float]) -> str:
    level = "" if result.talker_db_spl else f" (talker taken as {ASSUMED_TALKER_DB_SPL:g} dB SPL)"
    return (
        f"normal hearing {scores['normal']:.2f}, a child {scores['child']:.2f}, "
        f"a mild loss {scores['mild_loss']:.2f}{level}"
    )


def _format_band_shares(result: Result) -> str:
    il = result.il[result.is_scored].round(2)
    shares = np.diff([0, *(np.mean(il >= band.lowest) for band in SCORE_BANDS)])
    pairs = zip(shares, SCORE_BANDS, strict=True)
    return ", ".join(f"{share:.0%} {band.name}" for share, band in pairs if share >= 0.005)


def _format_share_under_threshold(result: Result) -> str:
    """The threshold may be inside the good band, where speech under it is still good."""
    text = f"{result.share_under_threshold:.0%} of the speech is under {result.threshold:g}"
    il_under = result.il[result.is_scored & (result.il < result.threshold)]
    if len(il_under) and (good_share := np.mean(is_good(il_under))) > 0.005:
        text += f", the mark for onsets; {good_share:.0%} of that is still good"
    return text


def _format_audio(result: Result) -> str:
    used = np.unique(result.block_channel[result.is_scored]).tolist() or [result.channel]
    channels = f"channel{'s' * (len(used) > 1)} {', '.join(map(str, used))} of {result.channels}"
    duration, speech = format_timestamp(result.duration_s), format_timestamp(result.speech_s)
    layout = channels if result.channels > 1 else "mono"
    content = f", with {speech} of speech" if result.speech_s or not result.has_test_signal else ""
    return f"{duration} long{content}; {result.sample_rate} Hz, {layout}"
