"""Whisper's word retention, as a check of the faults for which no listeners' scores exist."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher

import numpy as np

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ
from ilstream.research.evaluation.material import Material, scale_to_level
from ilstream.research.evaluation.measurements.degradations import DEGRADATIONS
from ilstream.research.evaluation.measurements.held_out_faults import Fault, get_held_out_faults
from ilstream.research.evaluation.measurements.playback_faults import PLAYBACK_FAULTS
from ilstream.research.evaluation.sections import Row, Section, Stimulus, Trials, create_stimulus

_RECOGNIZER_NAME = "openai/whisper-base"
_ENGLISH_SOURCE = "librispeech"


def _load_recognizer() -> Callable[[np.ndarray], list[str]]:
    """Download Whisper if needed, and return a function from samples to lower-case words."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(_RECOGNIZER_NAME)
    network = WhisperForConditionalGeneration.from_pretrained(_RECOGNIZER_NAME)

    def transcribe_words(samples: np.ndarray) -> list[str]:
        scaled = scale_to_level(samples)
        inputs = processor(scaled, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt")
        tokens = network.generate(inputs.input_features, language="en", max_new_tokens=48)
        (text,) = processor.batch_decode(tokens, skip_special_tokens=True)
        return re.findall(r"[a-z']+", text.lower())

    return transcribe_words


def _list_faults(material: Material) -> dict[str, Fault]:
    degradations = ("50% zeroed in segments of 500 ms", "Backwards", "Noise vocoder of 4 bands")
    return {
        "Pink noise at -3 dB": lambda rng, speech: material.mix_noise(rng, speech, "pink", -3),
        "Clipped to one bit": lambda _, speech: np.sign(speech),
        **{label: DEGRADATIONS[label].apply for label in degradations},
        **{
            name.capitalize(): PLAYBACK_FAULTS[name].apply
            for name in ("repeated buffers", "deleted buffers")
        },
        **get_held_out_faults(material),
    }


def build_stimuli(material: Material) -> Iterator[Stimulus]:
    """Yield each fault with the share of Whisper's words for the clean speech that survive it."""
    transcribe_words = _load_recognizer()
    for rng, speech in material.generate_passages(2, 8, source=_ENGLISH_SOURCE):
        reference = transcribe_words(speech)
        for label, apply_fault in _list_faults(material).items():
            faulty = apply_fault(rng, speech)
            matcher = SequenceMatcher(None, reference, transcribe_words(faulty), autojunk=False)
            retained_count = sum(block.size for block in matcher.get_matching_blocks())
            yield create_stimulus(label, faulty, retained_share=retained_count / len(reference))


def compute_rows(trials: Trials) -> Iterator[Row]:
    """Report each fault's mean score, beside Whisper's share."""
    for label in trials.stimuli:
        retained_share = trials.get_truth(label, "retained_share").mean()
        yield Row(f"{label} (Whisper {retained_share:.2f})", trials.get_scores(label).mean())


SECTIONS = (Section("whisper", build_stimuli, compute_rows),)
