"""Media files of any format, encoded and decoded in memory."""

import io
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import soundfile

from ilstream.audio.files import open_audio
from tests.support.recordings import SAMPLE_RATE

FORMATS = {  # container, codec and, if the codec requires it, sample rate
    "wav": ("wav", "pcm_s24le"),
    "adpcm": ("wav", "adpcm_ms"),
    "aiff": ("aiff", "pcm_s16be"),
    "caf": ("caf", "pcm_s16le"),
    "w64": ("w64", "pcm_s16le"),
    "flac": ("flac", "flac"),
    "opus": ("ogg", "libopus", 48_000),
    "mp3": ("mp3", "libmp3lame"),
    "aac": ("adts", "aac"),
    "ac3": ("ac3", "ac3", 48_000),
    "m4a": ("mp4", "aac"),
    "fragments": ("ismv", "aac"),
    "mov": ("mov", "alac"),
    "mka": ("matroska", "flac"),
    "webm": ("webm", "libopus", 48_000),
    "ts": ("mpegts", "mp2", 48_000),
    "wma": ("asf", "wmav2"),
    "avi": ("avi", "pcm_s16le"),
    "flv": ("flv", "aac"),
    "wv": ("wv", "wavpack"),
    "tta": ("tta", "tta"),
}


def encode_audio(samples, kind, *, layout="mono", rate=None, options=None, out=None):
    """Return the bytes of a file with one track."""
    container, codec, *required_rate = FORMATS[kind]
    out = out or io.BytesIO()
    with av.open(out, "w", container, options=options) as file:
        stream = _add_stream(file, codec, rate or [*required_rate, SAMPLE_RATE][0], layout)
        _write_samples(file, stream, samples)
    return out.getvalue()


def encode_with_soundfile(samples, kind="WAV", subtype=None, rate=SAMPLE_RATE):
    """Return the bytes of a file that libsndfile writes."""
    output = io.BytesIO()
    soundfile.write(output, samples, rate, subtype, format=kind)
    return output.getvalue()


def encode_video(
    tracks,
    *,
    delay_s=0,
    video_delay_s=0,
    container="mov",
    codec="pcm_s16le",
    sample_rate=SAMPLE_RATE,
):
    """Return a 29.97 fps video with mono `tracks`: a sequence, or a dict by language."""
    output, frame_rate = io.BytesIO(), Fraction(30_000, 1001)
    with av.open(output, "w", container) as file:
        file.metadata["timecode"] = "01:00:00;00"
        video_codec = "mpeg2video" if container == "mxf" else "mpeg4"
        video = file.add_stream(video_codec, frame_rate, width=16, height=16)
        streams = [_add_stream(file, codec, sample_rate, "mono") for _ in tracks]
        if isinstance(tracks, dict):
            for stream, language in zip(streams, tracks, strict=True):
                stream.metadata["language"] = language
            tracks = tracks.values()
        for index in range(90 if container == "mxf" else 300):
            frame = av.VideoFrame(16, 16, "yuv420p")
            frame.pts = index + round(video_delay_s * frame_rate)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        for stream, samples in zip(streams, tracks, strict=True):
            _write_samples(file, stream, samples, delay_s)
    return output.getvalue()


def retime_packets(content, kind, get_time_s):
    """Remux `content` with each packet at `get_time_s(its time)`, or dropped if that is None."""
    output = io.BytesIO()
    with av.open(io.BytesIO(content)) as source, av.open(output, "w", FORMATS[kind][0]) as file:
        stream = file.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if (
                packet.size
                and (time_s := get_time_s(float(packet.pts * packet.time_base))) is not None
            ):
                packet.pts = packet.dts = round(time_s / float(packet.time_base))
                packet.stream = stream
                file.mux(packet)
    return output.getvalue()


def decode_all(source, **options):
    """Return the `samples` of `source` with zeros in the gaps, their `duration_s`, and `audio`."""
    with open_audio(source, **options) as audio:
        samples = np.concatenate([audio.read(0), *audio.iter_blocks()])
    return SimpleNamespace(
        samples=samples, duration_s=len(samples) / audio.sample_rate, audio=audio
    )


def _add_stream(file, codec, sample_rate, layout):
    bit_rate = 64_000 * av.AudioLayout(layout).nb_channels
    return file.add_stream(codec, sample_rate, layout=layout, bit_rate=bit_rate)


def _write_samples(file, stream, samples, delay_s=0):
    for start in range(0, len(samples), 1600):
        block = np.float32(samples[start : start + 1600]).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(block, "flt", stream.codec_context.layout)
        frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        frame.pts = start + round(delay_s * SAMPLE_RATE)
        file.mux(stream.encode(frame))
    file.mux(stream.encode())
