"""Track selection, and what a container declares about its tracks."""

from contextlib import suppress
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Disposition

from ilstream.audio.decoding.part import UndecodableError
from ilstream.audio.reader import Video
from ilstream.errors import InputError

_HEADERLESS_FORMATS = {"alaw", "mulaw", "s8", "u8", "s16le", "s16be", "u16le", "u16be"}


def select_tracks(container: InputContainer, track: int | None) -> tuple[int, ...]:
    """Return (`track`,), or else the default track and, if it is mono, all others like it."""
    streams = dict(enumerate(container.streams.audio, 1))
    if container.format.name in _HEADERLESS_FORMATS:
        raise InputError("it has no header, so its sample rate is unknown: convert it to WAV")
    if not streams:
        raise UndecodableError("it has no audio track")
    number = track or min(
        streams, key=lambda key: not streams[key].disposition & Disposition.default
    )
    if number not in streams:
        raise InputError(f"there is no track {number}: it has {len(streams)}")
    if (codec := streams[number].codec_context) is None:
        raise UndecodableError(f"there is no decoder for the audio of track {number}")
    if codec.name.startswith("pcm_s64"):  # PyAV cannot convert them to an array
        raise InputError("its samples are 64-bit integers: convert them to floats")
    formats = {
        key: (stream.codec_context.channels, stream.codec_context.sample_rate, stream.language)
        for key, stream in streams.items()
        if stream.codec_context
    }
    is_group = not track and codec.channels == 1 and codec.sample_rate
    return (
        tuple(key for key in formats if formats[key] == formats[number]) if is_group else (number,)
    )


def get_start_s(stream: av.stream.Stream) -> float:
    """Return the first time stamp of `stream`."""
    return (stream.start_time or 0) * float(stream.time_base or 0)


def get_declared_duration_s(container: InputContainer, stream: av.AudioStream) -> float | None:
    """Return the duration of `stream`, unless FFmpeg only estimated it."""
    if container.duration_estimation_method != "stream":
        return None
    if stream.duration:
        return stream.duration * float(stream.time_base)
    with suppress(KeyError, ValueError):  # Matroska's tag holds the end time
        hours, minutes, seconds = stream.metadata["DURATION"].split(":")
        return (
            3600 * int(hours[:6])
            + 60 * int(minutes[:2])
            + float(seconds) % 60
            - get_start_s(stream)
        )
    if container.duration and len(container.streams) == 1:
        return container.duration / av.time_base - get_start_s(stream)
    return None


def describe_track(stream: av.AudioStream) -> str:
    """Return the language and title of `stream`."""
    fields = stream.language, stream.metadata.get("title")
    text = ", ".join(field for field in fields if field and field != "und")
    return "".join(filter(str.isprintable, text))[:80]


def find_video(container: InputContainer, default_start_s: float) -> tuple[Video | None, float]:
    """Return the first video stream that is not cover art, and its first time stamp.

    The time stamp is `default_start_s` if probing saw no packet of the stream.
    """
    for stream in container.streams.video:
        rate = stream.guessed_rate or stream.average_rate
        if rate and not stream.disposition & Disposition.attached_pic:
            tags = [stream.metadata, container.metadata, *(s.metadata for s in container.streams)]
            timecodes = (tag[key] for tag in tags for key in tag if key.lower() == "timecode")
            video = Video(Fraction(rate.numerator, rate.denominator), next(timecodes, None))
            return video, default_start_s if stream.start_time is None else get_start_s(stream)
    return None, 0.0
