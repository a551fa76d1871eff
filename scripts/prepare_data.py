"""Prepare the train, validation and test splits from clones of the public sources."""

import argparse
import sys
from pathlib import Path

from ilstream.errors import IlstreamError
from ilstream.research.data.corpus import SPLITS, group_clips, load_corpus
from ilstream.research.data.manifest import MANIFEST_DIRECTORY, load_manifest
from ilstream.research.data.preparation import find_missing_sources, prepare_corpus
from ilstream.research.data.repository import SERVER_URL, download_commit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="holds each repository as OWNER/NAME")
    parser.add_argument("output", type=Path, help="an interrupted run resumes from it")
    parser.add_argument("--download", action="store_true", help="fetch the missing clones")
    parser.add_argument("--server", default=SERVER_URL, metavar="URL", help="for --download")
    parser.add_argument("--manifest", type=Path, default=MANIFEST_DIRECTORY, metavar="DIRECTORY")
    parser.add_argument("--jobs", type=int, default=2, help="the number of worker processes")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be 1 or more")
    return arguments


def print_summary(directory: Path) -> None:
    print(f"{'split':12}{'kind':16}{'hours':>7}{'clips':>7}{'groups':>7}")
    for split in SPLITS:
        corpus = load_corpus(directory, split)
        for kind in sorted({clip.kind for clip in corpus.clips}):
            clips = corpus.select(kind)
            hours = sum(clip.duration_s for clip in clips) / 3600
            print(f"{split:12}{kind:16}{hours:7.2f}{len(clips):7}{len(group_clips(clips)):7}")


def prepare_data(arguments: argparse.Namespace) -> None:
    sources = load_manifest(arguments.manifest)
    if arguments.download:
        missing = find_missing_sources(sources, arguments.clones)
        for repository, commit in sorted({(item.repository, item.commit) for item in missing}):
            print(f"downloading {repository}", flush=True)
            url = f"{arguments.server}/{repository}"
            download_commit(url, commit, arguments.clones / repository)
    data_hash = prepare_corpus(sources, arguments.clones, arguments.output, arguments.jobs)
    print_summary(arguments.output)
    print(f"data hash: {data_hash}")


if __name__ == "__main__":
    try:
        prepare_data(parse_arguments())
    except (IlstreamError, OSError) as error:
        sys.exit(str(error))
