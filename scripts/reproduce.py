"""Print the figures of docs/evidence.md and draw its images; requires the `evidence` extra.

    python scripts/reproduce.py DATA docs/images

DATA is the output directory of scripts/prepare_data.py.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from ilstream.errors import IlstreamError
from ilstream.models.catalogue import load_model
from ilstream.research.data.corpus import load_corpus
from ilstream.research.evaluation.material import Material
from ilstream.research.evaluation.paper_comparison import generate_comparison
from ilstream.research.evaluation.scorecard import generate_scorecard

PARTS = ("scorecard", "paper", "whisper")
PAPER_MODEL_SECTIONS = ("onsets",)


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the prepared corpus")
    parser.add_argument("images", type=Path, help="the output directory for the images")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--model", default="default", help="a model file in place of the default")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--cache", type=Path, help="for the stimuli; default: DATA/scorecard")
    return parser.parse_args()


def generate_tables(arguments: argparse.Namespace) -> Iterator[str]:
    """Yield the Markdown tables of the parts in `arguments.only`."""
    material = Material(load_corpus(arguments.data, arguments.split))
    default, paper = {"default": load_model(arguments.model)}, {"paper": load_model("paper")}
    if "scorecard" in arguments.only:
        yield from generate_scorecard(material, default, arguments.cache)
    if "paper" in arguments.only:
        arguments.images.mkdir(parents=True, exist_ok=True)
        yield from generate_scorecard(material, paper, arguments.cache, PAPER_MODEL_SECTIONS)
        yield from generate_comparison(material, default | paper, arguments.images)
    if "whisper" in arguments.only:
        yield from generate_scorecard(material, default, arguments.cache, ["whisper"])


if __name__ == "__main__":
    try:
        with threadpool_limits(1):
            for table in generate_tables(parse_arguments()):
                print(table, end="\n\n", flush=True)
    except IlstreamError as error:
        sys.exit(str(error))
