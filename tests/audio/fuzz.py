"""Feed mutated files, playlists and URLs to ilstream's parsers, under caps on memory and time.

Usage: python -m tests.audio.fuzz SECONDS DIRECTORY [SEED]

Anything but a result or an IlstreamError is a failure, whose input is saved in DIRECTORY.
"""

import faulthandler
import io
import resource
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from ilstream import IlstreamError
from ilstream.audio.files import open_audio
from ilstream.audio.transport.hls import parse_playlist
from ilstream.audio.urls import redact_url
from tests.support.media import FORMATS, encode_audio, encode_video, encode_with_soundfile
from tests.support.servers import create_time_code

_MAX_MEMORY = 3 * 2**30  # of address space
_MAX_CPU_S, _MAX_WALL_S = 2, 300  # for one input
_EXTREME_FIELDS = (
    bytes(4),
    b"\xff" * 4,
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b"\x7f\xff\xff\xff",
    b"\1",
)
_TOKENS = b"-1", b"nan", b"1e99", b"9" * 30, b"\n", b'"', b"@", b",", b"=", b"://[", b"\\"
_PLAYLIST = b"""#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="English",DEFAULT=YES,URI="eng"
#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a"
video
#EXT-X-TARGETDURATION:4
#EXT-X-MEDIA-SEQUENCE:7
#EXT-X-MAP:URI="init.mp4",BYTERANGE="10@0"
#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x01
#EXT-X-PROGRAM-DATE-TIME:2020-01-01T00:00:00Z
#EXTINF:4.0,
#EXT-X-BYTERANGE:100@10
0.ts
#EXT-X-DISCONTINUITY
#EXTINF:4.0,
1.ts
#EXT-X-ENDLIST"""


class UnseekableFile(io.BytesIO):
    def seekable(self):
        return False


def read_file(data):
    with open_audio(io.BytesIO(data)) as audio:
        for _ in audio.iter_blocks_with_gaps():
            pass
        assert 0 <= audio.missing_share <= 1
        audio.seek(audio.frame_count // 2)
        audio.read_block()


def read_pipe(data):
    with open_audio(UnseekableFile(data)) as audio:
        for _ in audio.iter_blocks_with_gaps():
            pass
        assert 0 <= audio.missing_share <= 1


def read_playlist(data):
    parse_playlist(data, "https://127.0.0.1/list.m3u8")


def read_url(data):
    redact_url(data.decode("latin-1"))


def mutate_bytes(data, tokens, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 6)):
        offset = int(rng.integers(min(len(data), rng.choice([64, 600, 10**9])) + 1))
        offset = len(data) - offset if rng.random() < 0.2 else offset
        token = tokens[rng.integers(len(tokens))] if rng.random() < 0.5 else rng.bytes(1)
        match rng.integers(8):
            case 0:
                del data[offset : offset + int(rng.choice([1, 50, 10**9]))]
            case 1:
                data[offset:offset] = data[: rng.integers(200)] * int(rng.choice([1, 20]))
            case 2:
                data[offset:offset] = token
            case _:
                data[offset : offset + len(token)] = token
    return bytes(data)


def create_seed_files():
    samples = create_time_code(1)
    files = [encode_audio(samples, kind) for kind in FORMATS]
    files += [
        encode_with_soundfile(samples, kind, "PCM_16") for kind in ("RF64", "WAVEX", "AU", "HTK")
    ]
    files += [encode_with_soundfile(samples, subtype=subtype) for subtype in ("FLOAT", "ULAW")]
    return files + [encode_video([samples] * 2, container=name) for name in ("mov", "matroska")]


def main():
    duration_s, directory = float(sys.argv[1]), Path(sys.argv[2])
    rng, files = np.random.default_rng(int(sys.argv[3]) if sys.argv[3:] else 0), create_seed_files()
    directory.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    counts, failures, max_cpu_s, deadline_s = (
        Counter(),
        Counter(),
        0.0,
        time.monotonic() + duration_s,
    )
    while time.monotonic() < deadline_s:
        parser = rng.choice([read_file, read_pipe, read_playlist, read_url])
        if parser in (read_file, read_pipe):
            parts = [files[index] for index in rng.integers(len(files), size=rng.choice([1, 1, 2]))]
            data = mutate_bytes(b"".join(parts), _EXTREME_FIELDS, rng)
        else:
            seed = _PLAYLIST if parser is read_playlist else b"rtsp://ann:pw@[::1]:554/a?b=c#d"
            data = mutate_bytes(seed, _TOKENS, rng)
        (directory / "current").write_bytes(data)  # survives a crash
        faulthandler.dump_traceback_later(_MAX_WALL_S, exit=True)
        counts[parser.__name__] += 1
        start_s = time.process_time()
        try:
            with suppress(IlstreamError):
                parser(data)
            max_cpu_s = max(max_cpu_s, cpu_s := time.process_time() - start_s)
            assert cpu_s < _MAX_CPU_S
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            name = f"{parser.__name__}-{type(error).__name__}-{frame.name}-{frame.lineno}"
            failures[name] += 1
            (directory / name).write_bytes(data)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(
        f"{dict(counts)}; slowest {max_cpu_s:.2f} s; peak {peak_mib} MiB; failed: {dict(failures)}"
    )
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
