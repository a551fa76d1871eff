"""Measure the binaural table of docs/evidence.md; needs the `evidence` extra.

    python scripts/evaluate_binaural.py CORPUS RESPONSES

CORPUS is the output of scripts/prepare_data.py. RESPONSES holds, at any depth:

- subject_*/hrir_final.mat, the heads of the CIPIC database;
- MIT_KEMAR_normal_pinna.sofa, from Debian's libmysofa1;
- UniS_Anechoic_BRIR_16k.sofa and UniS_Room_A_BRIR_16k.sofa, from IoSR-Surrey/RealRoomBRIRs;
- air_binaural_stairway_*.mat, from the Aachen Impulse Response database.
"""

import argparse
import sys
from itertools import chain
from pathlib import Path

from ilstream.errors import IlstreamError, InputError
from ilstream.research.data.corpus import SPLITS, load_corpus
from ilstream.research.evaluation.binaural import BinauralEvaluation
from ilstream.research.evaluation.binaural_heads import (
    load_aachen_stairway,
    load_cipic_head,
    load_sofa_head,
)
from ilstream.research.evaluation.material import Material

TUNING_HEAD_INDICES = range(0, 44, 4)  # of the sorted CIPIC subjects; these are not reported on


def find_files(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted matches under `directory`. Raise InputError if there is none."""
    if paths := sorted(directory.rglob(pattern)):
        return paths
    raise InputError(f"no file matches {pattern} under {directory}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("responses", type=Path)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()

    paths = find_files(args.responses, "hrir_final.mat")
    heads = [
        load_cipic_head(p) for index, p in enumerate(paths) if index not in TUNING_HEAD_INDICES
    ]
    kemar, cortex, room = (
        load_sofa_head(find_files(args.responses, f"{name}.sofa")[0])
        for name in ("MIT_KEMAR_normal_pinna", "UniS_Anechoic_BRIR_16k", "UniS_Room_A_BRIR_16k")
    )
    stairway = load_aachen_stairway(find_files(args.responses, "air_binaural_stairway_*")[0].parent)
    evaluation = BinauralEvaluation(Material(load_corpus(args.corpus, args.split)), args.model)
    for name, figure in chain(
        evaluation.measure_releases([kemar, cortex], heads),
        evaluation.measure_formula_errors(heads),
        evaluation.measure_worst_cases(heads, [room, stairway]),
        evaluation.measure_mono_agreement(heads),
        evaluation.measure_settling(heads),
        evaluation.measure_hearing_losses(kemar),
        evaluation.measure_cost(kemar),
    ):
        print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except IlstreamError as error:
        sys.exit(str(error))
