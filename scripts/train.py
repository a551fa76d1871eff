"""Train a model, and write it as an .npz file."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from ilstream.errors import IlstreamError
from ilstream.models.catalogue import load_model
from ilstream.models.storage import serialize_model
from ilstream.reports.output_files import check_outputs, write_file
from ilstream.research.augmentation import suppressors
from ilstream.research.data.corpus import BACKGROUND_KINDS, Clip, Corpus, load_corpus
from ilstream.research.data.directories import load_conversation_directory, load_directories
from ilstream.research.training.listeners import Condition, read_conditions

_MAX_WORD_S = 1.6  # a shorter file of --voices is taken for a single word


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["default", "paper"])
    parser.add_argument("--corpus", type=Path, help="the output of scripts/prepare_data.py")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true")
    parser.add_argument("--cache", type=Path, help="keeps scenes and checkpoints, to resume from")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="scales the scenes and steps")
    parser.add_argument("--start-from", metavar="MODEL", help="start from this model's weights")
    own = parser.add_argument_group("your own audio, in addition to --corpus or in place of it")
    own.add_argument("--speech", type=Path, nargs="+", default=[], help="clean speech")
    own.add_argument("--noise", type=Path, nargs="+", default=[], help="no speech in it")
    own.add_argument("--rooms", type=Path, nargs="+", default=[], help="impulse responses")
    own.add_argument("--voices", type=Path, nargs="+", default=[], help="children, words, singing")
    own.add_argument("--conversations", type=Path, help="with timings.csv beside the directory")
    own.add_argument("--listeners", type=Path, help="CSV of listeners' scores")
    args = parser.parse_args()
    required = ["speech", "noise", "listeners"] + ["rooms"] * (args.model == "default")
    if missing := [f"--{name}" for name in required if not (args.corpus or getattr(args, name))]:
        parser.error(f"without --corpus, the {args.model} model needs {', '.join(missing)}")
    if not 0.0001 <= args.effort <= 4:
        parser.error("--effort must be from 0.0001 to 4")
    return args


def load_own_clips(args: argparse.Namespace) -> list[Clip]:
    clips = load_directories(args.speech, "speech") + load_directories(args.rooms, "room")
    for clip in load_directories(args.noise, "noise"):
        clips.append(replace(clip, kind="music") if clip.label == "music" else clip)
    for clip in load_directories(args.voices, "speech"):
        is_word = clip.duration_s <= _MAX_WORD_S
        clips.append(replace(clip, kind="word", group=clip.source) if is_word else clip)
    return clips + (load_conversation_directory(args.conversations) if args.conversations else [])


def load_training_corpus(args: argparse.Namespace) -> Corpus:
    """Return the `train` split of --corpus, with the user's own clips added."""
    corpus = load_corpus(args.corpus, "train") if args.corpus else Corpus(Path(), "train", "", [])
    if not (clips := load_own_clips(args)):
        return corpus
    digest = sha256(corpus.data_hash.encode())
    for clip in clips:
        digest.update(repr((clip.kind, clip.annotations)).encode() + clip.samples.tobytes())
    return Corpus(corpus.directory, "train", digest.hexdigest()[:16], corpus.clips + clips)


def get_commit() -> str:
    """Return the checkout's commit, with "-dirty" if it has changes, or "" outside a checkout."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip()
    except OSError, subprocess.CalledProcessError:
        return ""


def train_paper(
    args: argparse.Namespace, corpus: Corpus, conditions: list[Condition]
) -> dict[str, Any]:
    from ilstream.research.training.paper import fit_paper

    speech, noise = corpus.select("speech"), corpus.select(*BACKGROUND_KINDS)
    fit = fit_paper(speech, noise, conditions, seed=args.seed, effort=args.effort)
    for name, value in fit.figures.items():
        print(f"{name}: {value:.3f}")
    return fit.arrays


def train_default(
    args: argparse.Namespace, corpus: Corpus, conditions: list[Condition]
) -> dict[str, Any]:
    from ilstream.research.training.default import TrainingRun, fit_default

    # Only a prepared corpus has the pretrained suppressors' weights.
    packaged_names = "rnnoise", *suppressors.CLASSICAL_SUPPRESSORS
    names = suppressors.TRAINING_SUPPRESSORS if args.corpus else packaged_names
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        run = TrainingRun(
            corpus,
            suppressors.load_suppressors(args.corpus, names),
            conditions,
            args.cache or Path(temporary_directory),
            args.seed,
            args.effort,
            load_model(args.start_from).file if args.start_from else None,
        )
        return fit_default(run)


def main() -> None:
    args = parse_arguments()
    table_path = args.listeners or args.corpus / "listeners.csv"
    check_outputs([args.output], [table_path], overwrite=args.overwrite)
    corpus, conditions = load_training_corpus(args), read_conditions(table_path)
    provenance = {"seed": args.seed, "effort": args.effort, "commit": get_commit()}
    kind, train = ("paper", train_paper) if args.model == "paper" else ("network", train_default)
    arrays = train(args, corpus, conditions) | provenance | {"data_hash": corpus.data_hash}
    write_file(args.output, serialize_model(kind, arrays), overwrite=args.overwrite)


if __name__ == "__main__":
    try:
        main()
    except (IlstreamError, OSError) as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f'{error}: run pip install ".[train]"')
