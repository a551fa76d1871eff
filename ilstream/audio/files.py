"""Opening recorded audio: a file, a pipe, a stream, an array or an item of a dataset."""

import io
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO

from ilstream.audio.arrays import ArrayAudio, is_samples_and_rate
from ilstream.audio.decoding.byte_ranges import ByteRange, FileBytes
from ilstream.audio.decoding.joins import open_part
from ilstream.audio.decoding.pipe import open_pipe
from ilstream.audio.decoding.recording import FileAudio
from ilstream.audio.dsp.samples import to_array
from ilstream.audio.reader import Audio
from ilstream.audio.urls import is_url, redact_url
from ilstream.errors import InputError
from ilstream.paths import expand_home

STANDARD_INPUT = "-"

# Files with these suffixes count as recordings even if they fail to open, which is reported.
RECORDING_SUFFIXES = {
    *(".3gp", ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".al", ".amr", ".ape", ".au", ".avi"),
    *(".bwf", ".caf", ".eac3", ".flac", ".flv", ".gsm", ".m2ts", ".m4a", ".m4b", ".m4v", ".mka"),
    *(".mkv", ".mov", ".mp2", ".mp3", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nist", ".oga"),
    *(".ogg", ".opus", ".qta", ".rf64", ".snd", ".sph", ".ul", ".voc", ".w64", ".wav", ".wave"),
    *(".weba", ".webm", ".wma", ".wmv", ".wv"),
}


def open_audio(
    source: Any,
    sample_rate: float | None = None,
    *,
    track: int | None = None,
    downmix: bool = True,
) -> Audio:
    """Open any source that `ilstream.analyze` accepts.

    Args:
        source: a path, a URL, "-" for standard input, a file open for reading bytes (which is left
            open), an audio item of Hugging Face's `datasets`, or samples.
        sample_rate: in Hz, for samples. Anything else has its own, and must agree.
        track: which audio track, from 1; by default the one that a player would choose, or all
            mono tracks as channels.
        downmix: whether a surround mix becomes stereo.
    """
    if track is not None and (not isinstance(track, Integral) or track < 1):
        raise InputError(f"track must be a whole number from 1, not {track!r}")
    source = unpack_dataset_item(source)
    if isinstance(source, str | os.PathLike):
        audio = _open_path_or_url(os.fsdecode(source), track, downmix)
    elif isinstance(source, ArrayAudio) or not hasattr(source, "read"):
        if track not in (None, 1):
            raise InputError(f"there is no track {track}: samples are one track")
        audio = source if isinstance(source, ArrayAudio) else ArrayAudio(source, sample_rate)
        sample_rate = sample_rate if audio is source else None
    else:
        name = name if isinstance(name := getattr(source, "name", ""), str) else ""
        with prefix_errors(redact_url(name)), ExitStack() as cleanup:
            if not isinstance(source.read(0), bytes):
                raise InputError('the file is open as text: open it with "rb"')
            audio = _open_bytes(redact_url(name), source, cleanup, track, downmix)
    if sample_rate not in (None, audio.sample_rate):
        audio.close()
        with prefix_errors(audio.name):
            raise InputError(f"its sample rate is {audio.sample_rate} Hz, not {sample_rate}")
    return audio


def open_audio_or_pair(
    source: Any, sample_rate: float | None, *, track: int | None = None, downmix: bool = True
) -> Audio:
    """Open `source` as `open_audio` does; it may also be `(samples, sample_rate)`."""
    if is_samples_and_rate(source):
        source, sample_rate = source
    return open_audio(source, sample_rate, track=track, downmix=downmix)


def is_recording(path: str) -> bool:
    """Return whether a file found in a directory is audio, by its suffix or else its content."""
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (never raise)
        return False
    if Path(path).suffix.lower() in RECORDING_SUFFIXES:
        return True
    with (
        suppress(OSError, InputError),
        Path(path).open("rb") as file,
        closing(open_part(ByteRange(FileBytes(file)))) as part,
    ):
        return part.is_format_certain
    return False


def unpack_dataset_item(item: Any) -> Any:
    """Return the source in an item of `datasets`: a decoder, a row, or a dict of audio.

    Any other `item` is returned unchanged.
    """
    if hasattr(item, "get_all_samples"):
        try:
            decoded = item.get_all_samples()
        except RuntimeError as error:
            raise InputError(f"cannot be decoded ({str(error).strip()})") from None
        return ArrayAudio(to_array(decoded.data).T, decoded.sample_rate)
    if not isinstance(item, Mapping):
        return item
    if item.get("array") is not None:
        array = to_array(item["array"])
        has_rows = array.ndim == 2 and len(array) < array.shape[1]  # a row for each channel
        name = redact_url(str(item.get("path") or ""))
        return ArrayAudio(array.T if has_rows else array, item.get("sampling_rate"), name)
    if item.get("bytes") is not None:
        file = io.BytesIO(item["bytes"])
        file.name = item.get("path") or ""
        return file
    if item.get("audio") is not None:  # a whole row
        return (
            unpack_dataset_item(audio)
            if not isinstance(audio := item["audio"], str)
            else Path(audio)
        )
    if item.get("path") is not None:
        return Path(item["path"])  # as a Path, so that a dataset cannot open a URL
    raise InputError('a dict needs "array" and "sampling_rate", or "bytes", "path" or "audio"')


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Convert an OSError or a ValueError to an InputError that starts with `name`."""
    prefix = f"{name}: " if name else ""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{prefix}no such file") from None
    except OSError as error:
        if os.path.isdir(name):  # noqa: PTH112 (this one never raises)
            raise InputError(f"{prefix}a directory, not an audio file") from None
        raise InputError(f"{prefix}cannot be read ({error.strerror or error})") from None
    except ValueError as error:
        raise InputError(f"{prefix}{error}") from None


def _open_path_or_url(name: str, track: int | None, downmix: bool) -> Audio:
    with prefix_errors(redact_url(name)), ExitStack() as cleanup:
        if is_url(name):
            from ilstream.audio.transport.stream_audio import StreamAudio  # imports PyAV

            return StreamAudio(name, track=track, downmix=downmix)
        # Unbuffered, since a buffer's lock would be held by the thread that waits on a pipe.
        if name != STANDARD_INPUT:
            file = cleanup.enter_context(open(expand_home(name), "rb", buffering=0))  # noqa: PTH123
        elif sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped in")
        else:
            file = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
        return _open_bytes(name, file, cleanup, track, downmix)


def _open_bytes(
    name: str, file: BinaryIO, cleanup: ExitStack, track: int | None, downmix: bool
) -> Audio:
    """Open `file`; the returned audio takes ownership of `cleanup`."""
    if not _is_seekable(file):  # its thread releases it, whether or not it opens
        return open_pipe(name, file, cleanup.pop_all().close, track, downmix)
    cleanup.callback(file.seek, file.tell())  # so that its owner can use it again
    audio = FileAudio(name, file, track=track, downmix=downmix)
    audio.on_close = cleanup.pop_all().close
    return audio


def _is_seekable(file: BinaryIO) -> bool:
    with suppress(OSError, AttributeError):  # on Windows, a pipe reports that it is seekable
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return False
    return hasattr(file, "seekable") and file.seekable()
