"""Meter a live HLS and an Icecast-style stream through an outage every minute.

Usage: python -m tests.audio.soak [MINUTES]

The audio is a time code, so the recording of each run shows any repeat and any time error.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import trustme

from ilstream.meter import warm_up
from tests.support.media import encode_audio
from tests.support.recordings import COMMAND, parse_json_lines
from tests.support.servers import (
    IcecastServer,
    LiveHlsServer,
    create_time_code,
    measure_time_errors_s,
    run_server,
    split_segments,
)

_OUTAGE_DURATIONS_S = 1, 12, 5, 30, 8, 20  # shorter and longer than the servers' buffers


def run_soak(name, server, duration_s, authority, directory):
    """Print the figures of one run, and return whether it passed."""
    recording = Path(directory, f"{name}.wav")
    environment = os.environ | {"SSL_CERT_FILE": f"{directory}/ca.pem", "no_proxy": "127.0.0.1"}
    with run_server(server, authority.issue_cert("127.0.0.1")) as url:
        options = ["--json", f"--duration={duration_s}", f"--record={recording}"]
        process = subprocess.run(
            [*COMMAND, "live", url, *options], env=environment, capture_output=True, text=True
        )
    *events, summary = parse_json_lines(process.stdout)
    fault_count = sum("retrying" in event.get("message", "") for event in events)
    errors_s = measure_time_errors_s(*soundfile.read(recording, dtype="float32"))
    # Audio that repeats shows as a coded time that does not advance between windows.
    repeat_count = np.count_nonzero(np.diff(errors_s) >= 0.25)
    print(
        f"{name}: exit code {process.returncode}, {summary['duration_s']:.0f} s, "
        f"{summary['missing_s']:.1f} s missing, {len(server.outages_s)} outages, "
        f"{fault_count} fault events, {repeat_count} repeats, "
        f"time errors {errors_s.min():.2f} to {errors_s.max():.2f} s in {len(errors_s)} windows"
    )
    is_whole = process.returncode == 0 and summary["duration_s"] > duration_s - 1
    return is_whole and not repeat_count and np.abs(errors_s).max() < 1


def main():
    duration_s = 60 * int(sys.argv[1] if sys.argv[1:] else 20)
    starts_s = range(30, duration_s, 60)
    outages_s = [
        (start, start + length) for start, length in zip(starts_s, cycle(_OUTAGE_DURATIONS_S))
    ]
    samples = create_time_code(duration_s + 120)
    mp3 = encode_audio(samples, "mp3", options={"write_xing": "0", "id3v2_version": "0"})
    servers = {
        "icecast": IcecastServer(mp3, 8000, 8, outages_s),
        "hls": LiveHlsServer(split_segments(samples, 4), 4, 3, outages_s),
    }
    authority = trustme.CA()
    warm_up()  # so that the runs do not spend their first outages compiling
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor() as executor:
        authority.cert_pem.write_to_path(f"{directory}/ca.pem")
        runs = [
            executor.submit(run_soak, *item, duration_s, authority, directory)
            for item in servers.items()
        ]
        sys.exit(not all([run.result() for run in runs]))  # noqa: C419 (wait for both)


if __name__ == "__main__":
    main()
