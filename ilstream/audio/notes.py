"""Notes on the input that appear in a result."""

INTEGER_SCALE = "the samples go far past full scale, and were read as integers"
UNKNOWN_LENGTH = "cut short: it has no end mark, and does not say how much more should follow"
DOWNMIXED = "a surround mix, scored as its stereo downmix; --channel takes one channel of it"
FORMAT_CHANGED = "its rate or channels change; all of it was converted to those of the start"
STREAM_STOPPED = "the stream stopped, and reconnecting failed"


def format_missing(missing_s: float, missing_share: float) -> str:
    """Return the note on audio that could not be read."""
    return f"damaged or cut short: {missing_s:.2f} s ({missing_share:.1%}) could not be read"


def format_early_audio(early_s: float, is_trimmed: bool) -> str:
    """Return the note on audio that starts `early_s` before its video."""
    effect = "that part was not scored" if is_trimmed else "times count from the sound"
    return f"the sound starts {early_s:.2f} s before the picture; {effect}"


def format_tracks(numbers: tuple[int, ...], descriptions: tuple[str, ...]) -> str:
    """Return the note on which tracks were scored. `numbers` count from 1."""
    if len(numbers) > 1:
        listing = ", ".join(map(str, numbers))
        return f"mono tracks {listing} were read as channels; --track chooses one"
    description = descriptions[numbers[0] - 1]
    name = f"track {numbers[0]} of {len(descriptions)}" + f" ({description})" * bool(description)
    return f"audio {name} was scored; --track chooses another"


def format_partial_replay(played_s: float, duration_s: float) -> str:
    """Return the note on a replay that covered only part of its recording."""
    return f"only {played_s:.0f} s of the recording's {duration_s:.0f} s were played"
