"""Formats times, frequencies and names, identically in every view and report."""


def format_threshold(threshold: float) -> str:
    """Format `threshold` with two decimals, or three if the third is not 0."""
    return f"threshold {threshold:.3f}".removesuffix("0")


def format_timestamp(time_s: float, decimals: int = 1) -> str:
    """Format a time as a player shows it: "3:07.4" or "1:03:07.4"."""
    minutes, seconds = divmod(round(time_s, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    prefix = f"{hours}:{minutes:02d}" if hours else str(minutes)
    return f"{prefix}:{seconds:0{decimals + 3 if decimals else 2}.{decimals}f}"


def format_time_span(start_s: float, end_s: float) -> str:
    """Format a span as "0:20.0 to 0:28.5"."""
    return f"{format_timestamp(start_s)} to {format_timestamp(end_s)}"


def format_duration(duration_s: float) -> str:
    """Format a duration as "4.2 s", "31 s" or "12.5 min"."""
    if duration_s >= 120:
        return f"{duration_s / 60:.1f} min"
    return f"{duration_s:.{1 if duration_s < 10 else 0}f} s"


def format_frequency(hz: int) -> str:
    """Format an octave's centre as "500 Hz" or "2 kHz"."""
    return f"{hz} Hz" if hz < 1000 else f"{hz / 1000:g} kHz"


def format_band_label(hz: int) -> str:
    """Format an octave's centre as "500" or "2k"."""
    return str(hz) if hz < 1000 else f"{hz // 1000}k"


def escape_unprintable(text: str) -> str:
    """Replace control characters and undecodable bytes in `text` with escape sequences."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)
