"""Prepares the corpus from clones of the manifest's repositories, resumably by source."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

import av
import numpy as np
import soundfile
from joblib import Parallel, delayed
from scipy.io import loadmat
from tqdm import tqdm

from ilstream.errors import InputError
from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.data import conditioning
from ilstream.research.data.corpus import BACKGROUND_KINDS, INDEX_NAME, SPLITS, VOICE_KINDS
from ilstream.research.data.listener_scores import STUDY_NAMES, write_listener_table
from ilstream.research.data.manifest import Source, compute_hash
from ilstream.research.data.readers import READERS, Recording
from ilstream.research.data.repository import Repository, has_commit

Record = dict[str, Any]  # a clip's attributes, as `index.json` holds them

# Increment it when a change to the code alters the prepared audio.
_PREPARATION_VERSION = 1
# About 39 kbit/s, so that the `train` split is a quarter of its size in FLAC.
_VORBIS_COMPRESSION_LEVEL = 0.7
_WRITE_BLOCK_SAMPLES = 2**16  # libvorbis puts a buffer of each block's size on the stack
_STORED_PEAK = 0.7


def prepare_corpus(
    sources: list[Source], clone_directory: Path, output_directory: Path, job_count: int = 1
) -> str:
    """Write the three splits to `output_directory`, and return the data hash.

    The clone of OWNER/NAME is `clone_directory`/OWNER/NAME. Sources that an earlier run finished
    are not read again. The hash covers the rules, each file's git object, and each clip's split
    and length. It leaves out the encoded bytes, which differ from one codec release to the next.
    """
    if unknown := {source.reader for source in sources} - READERS.keys():
        raise InputError(f"unknown readers {sorted(unknown)}: expected some of {[*READERS]}")
    if missing := find_missing_sources(sources, clone_directory):
        names = ", ".join(sorted({f"{s.repository}@{s.commit[:12]}" for s in missing}))
        raise InputError(f"{clone_directory} has no clone of {names}: add --download")
    for name in (*SPLITS, "sources"):
        (output_directory / name).mkdir(parents=True, exist_ok=True)
    jobs = Parallel(job_count, return_as="generator", batch_size=1)(
        delayed(prepare_source)(source, clone_directory, output_directory) for source in sources
    )
    results = list(tqdm(jobs, "sources", len(sources), disable=None))
    if STUDY_NAMES.issubset(source.name for source in sources):
        write_listener_table(output_directory)
    data_hash = compute_hash(" ".join(sorted(result["hash"] for result in results)))[:16]
    trained = {
        source.name
        for source, result in zip(sources, results, strict=True)
        if "train" in result["splits"]
    }
    for split in SPLITS:
        shards = {
            shard_name: [r | {"is_held_out": r["source"] not in trained} for r in records]
            for result in results
            for shard_name, records in result["splits"].get(split, {}).items()
        }
        index = {"data_hash": data_hash, "shards": shards}
        _write_json(output_directory / split / INDEX_NAME, index)
    return data_hash


def find_missing_sources(sources: list[Source], clone_directory: Path) -> list[Source]:
    """Return the sources whose commit is not under `clone_directory`."""
    return [s for s in sources if not has_commit(clone_directory / s.repository, s.commit)]


def prepare_source(source: Source, clone_directory: Path, output_directory: Path) -> Record:
    """Write one source's shards or files, and return its hash and its records by split."""
    settings = f"{_PREPARATION_VERSION} {conditioning.PARAMETERS} {source.describe_selection()}"
    stem = f"{source.name}-{compute_hash(settings)[:8]}"
    result_path = output_directory / "sources" / f"{stem}.json"
    if result_path.exists():
        return json.loads(result_path.read_bytes())
    with closing(Repository(clone_directory / source.repository, source.commit)) as repository:
        recordings = list(READERS[source.reader](repository, source))
        if not recordings:
            raise InputError(f"no file of {source.repository} matches {source.patterns}")
        splits = {}
        if source.kind == "file":
            _copy_files(repository, recordings, output_directory / "files" / source.name)
        else:
            clips = _select_clips(repository, source, recordings)
            splits = _write_shards(clips, source, output_directory, stem)
        object_ids = sorted({repository.blobs[item.path].object_id for item in recordings})
    selection = [
        (split, record["name"], record["sample_count"])
        for split, shards in splits.items()
        for records in shards.values()
        for record in records
    ]
    result = {"hash": compute_hash(f"{settings} {object_ids} {selection}"), "splits": splits}
    _write_json(result_path, result)
    return result


def _copy_files(repository: Repository, recordings: list[Recording], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for recording in recordings:
        path = directory / PurePosixPath(recording.path).name
        path.write_bytes(repository.read_bytes(recording.path))


def _select_clips(
    repository: Repository, source: Source, recordings: list[Recording]
) -> Iterator[tuple[str, Record, np.ndarray]]:
    """Yield the split, record and samples of each clip that passes the screen and the caps."""
    durations_s: defaultdict[str, float] = defaultdict(float)
    clip_counts: Counter[str] = Counter()
    total_s = 0.0
    for recording in sorted(recordings, key=lambda item: compute_hash(item.name)):
        group = recording.group
        if total_s >= source.max_total_s:
            return
        if durations_s[group] >= source.max_group_s or clip_counts[group] >= source.max_group_clips:
            continue
        frames, rate_hz = _decode_recording(repository, recording)
        samples, measurements = _condition_recording(frames, rate_hz, recording.kind, source)
        if samples is None:
            continue
        durations_s[group] += len(samples) / SAMPLE_RATE_HZ
        total_s += len(samples) / SAMPLE_RATE_HZ
        clip_counts[group] += 1
        record = {
            "name": f"{source.repository}:{recording.name}",
            "kind": recording.kind,
            "source": source.name,
            "group": f"{source.name}/{group}",
            "label": recording.label,
            "bandwidth_hz": min(rate_hz, SAMPLE_RATE_HZ) // 2,
            "sample_count": len(samples),
            "annotations": recording.annotations | measurements,
        }
        yield source.assign_split(group), record, samples


def _decode_recording(repository: Repository, recording: Recording) -> tuple[np.ndarray, int]:
    """Return the frames, [samples, channels], and their sample rate."""
    content = recording.member[1] if recording.member else repository.read_bytes(recording.path)
    file = BytesIO(content)
    try:
        if recording.path.endswith(".mat"):  # the Aachen database
            variables = loadmat(file, simplify_cells=True)
            return variables["h_air"][:, None], int(variables["air_info"]["fs"])
        if recording.path.endswith(".m4a"):  # AAC, which decodes to planar floats
            with av.open(file, "r") as container:
                blocks = list(container.decode(audio=0))
                return np.hstack([block.to_ndarray() for block in blocks]).T, blocks[0].sample_rate
        frames, rate_hz = soundfile.read(file, dtype="float32", always_2d=True)
    except (soundfile.LibsndfileError, av.FFmpegError, ValueError) as error:
        raise InputError(f"cannot decode {recording.name}: {error}") from None
    if recording.span_s:
        start_s, end_s = recording.span_s
        frames = frames[round(start_s * rate_hz) : round(end_s * rate_hz)]
    return frames, rate_hz


def _condition_recording(
    frames: np.ndarray, rate_hz: int, kind: str, source: Source
) -> tuple[np.ndarray | None, Record]:
    """Return the clip's samples, or None if it is rejected, and what was measured on it."""
    samples = conditioning.convert_to_mono(frames, rate_hz)
    if not samples.any():
        return None, {}
    if kind == "room":
        return conditioning.trim_response(samples), {}
    if kind in BACKGROUND_KINDS:
        return conditioning.trim_background(samples), {}
    if kind in VOICE_KINDS:
        voice = conditioning.screen_voice(samples, source.min_range_db)
        return (voice[0], {"dynamic_range_db": round(voice[1], 1)}) if voice else (None, {})
    return samples - samples.mean(), {}


def _write_shards(
    clips: Iterator[tuple[str, Record, np.ndarray]],
    source: Source,
    output_directory: Path,
    stem: str,
) -> dict[str, dict[str, list[Record]]]:
    """Append each clip to its split's shard. Return the records by split and shard name."""
    shards: dict[str, soundfile.SoundFile] = {}
    records = defaultdict(list)
    with ExitStack() as stack:
        for split, record, samples in clips:
            if split not in shards:
                is_lossless = source.is_lossless or split != "train"
                shards[split] = stack.enter_context(
                    _create_shard(output_directory / split, stem, source.kind, is_lossless)
                )
            shard = shards[split]
            records[split].append(record | {"offset": shard.frames})
            scaled = samples * (_STORED_PEAK / abs(samples).max())
            for start in range(0, len(scaled), _WRITE_BLOCK_SAMPLES):
                shard.write(scaled[start : start + _WRITE_BLOCK_SAMPLES])
    return {split: {Path(shards[split].name).name: records[split]} for split in sorted(shards)}


def _create_shard(directory: Path, stem: str, kind: str, is_lossless: bool) -> soundfile.SoundFile:
    if kind == "room" or is_lossless:
        subtype = "PCM_24" if kind == "room" else "PCM_16"
        return soundfile.SoundFile(directory / f"{stem}.flac", "w", SAMPLE_RATE_HZ, 1, subtype)
    path = directory / f"{stem}.ogg"
    return soundfile.SoundFile(
        path, "w", SAMPLE_RATE_HZ, 1, "VORBIS", compression_level=_VORBIS_COMPRESSION_LEVEL
    )


def _write_json(path: Path, content: Record) -> None:
    temporary_path = path.with_suffix(".partial")
    temporary_path.write_text(json.dumps(content), encoding="utf-8")
    temporary_path.replace(path)
