"""Tiny git repositories that stand in for the public sources."""

import subprocess
from io import BytesIO

import numpy as np
import soundfile

from ilstream.research.data.manifest import Source

REPOSITORY = "owner/name"


def encode_wav(samples, rate_hz=16_000):
    file = BytesIO()
    soundfile.write(file, samples, rate_hz, "FLOAT", format="WAV")
    return file.getvalue()


def create_noise(duration_s, seed=0, level=0.05):
    return level * np.random.default_rng(seed).standard_normal(int(16_000 * duration_s))


def commit_files(directory, files):
    """Commit `files`, {path: bytes or text}, to a repository that is bare. Return the commit."""
    directory.mkdir(parents=True, exist_ok=True)
    stream = b"commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"
    for path, content in files.items():
        content = content.encode() if isinstance(content, str) else content
        stream += b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(content), content)
    git = ["git", "-C", directory]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    subprocess.run([*git, "fast-import", "--quiet", "--force"], input=stream, check=True)
    return subprocess.check_output([*git, "rev-parse", "refs/heads/main"], text=True).strip()


def create_source(commit, kind, pattern, name="toy", **settings):
    return Source(name, REPOSITORY, commit, "CC0 1.0", "Nobody", kind, [pattern], **settings)
