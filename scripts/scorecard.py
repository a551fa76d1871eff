"""Measure models against every accuracy target; requires the `train` extra.

    python scripts/scorecard.py default mine.npz --corpus CORPUS

Prints Markdown tables with misses in bold. Choose between models on `validation` only.
"""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from ilstream.errors import IlstreamError
from ilstream.models.catalogue import load_model
from ilstream.research.data.corpus import load_corpus
from ilstream.research.evaluation.material import Material
from ilstream.research.evaluation.scorecard import (
    DEFAULT_SECTION_NAMES,
    SECTIONS,
    generate_scorecard,
    load_stimuli,
)


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", help="model names or files; none: only build stimuli")
    parser.add_argument("--corpus", type=Path, required=True, help="the prepared corpus")
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    parser.add_argument("--only", choices=SECTIONS, nargs="+", default=DEFAULT_SECTION_NAMES)
    parser.add_argument("--cache", type=Path, help="for the stimuli; default: CORPUS/scorecard")
    parser.add_argument("--rebuild", action="store_true", help="replace the cached stimuli")
    return parser.parse_args()


def main() -> None:
    """Print the scorecard or, without a model, fill the cache."""
    arguments = parse_arguments()
    models = {name: load_model(name) for name in arguments.models}
    material = Material(load_corpus(arguments.corpus, arguments.split))
    if not models:
        for name in arguments.only:
            load_stimuli(SECTIONS[name], material, arguments.cache, rebuild=arguments.rebuild)
        return
    for table in generate_scorecard(
        material, models, arguments.cache, arguments.only, rebuild=arguments.rebuild
    ):
        print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    try:
        with threadpool_limits(1):
            main()
    except IlstreamError as error:
        sys.exit(str(error))
