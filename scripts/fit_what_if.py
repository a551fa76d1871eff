"""Print the constants of `results/what_if.py`, fitted to a model on the training split.

python scripts/fit_what_if.py CORPUS
"""

import argparse
from pathlib import Path

from ilstream.models.catalogue import load_model
from ilstream.research.data.corpus import load_corpus
from ilstream.research.evaluation.advice import FITTED_FIELDS, fit_what_if_parameters
from ilstream.research.evaluation.material import Material


def main() -> None:
    """Fit, which takes about a minute."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="the prepared corpus")
    parser.add_argument("--model", default="default", help="a model's name or file")
    parser.add_argument("--scenes", type=int, default=300, help="the number of scenes")
    arguments = parser.parse_args()
    material = Material(load_corpus(arguments.corpus, "train"))
    parameters = fit_what_if_parameters(material, load_model(arguments.model), arguments.scenes)
    for name in FITTED_FIELDS:
        print(f"{name} = {getattr(parameters, name):.3g}")


if __name__ == "__main__":
    main()
