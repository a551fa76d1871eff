"""Synthesise the demo's clean speech with a Piper voice.

    pip install piper-tts soundfile soxr
    python scripts/make_demo_speech.py en_US-ljspeech-medium.onnx ilstream/audio/demo.flac

The voice comes from the rhasspy/piper-voices model repository, with its .onnx.json beside it.
"""

import argparse

import numpy as np
import soundfile
import soxr
from piper import PiperVoice, SynthesisConfig

SAMPLE_RATE_HZ = 16_000
LEVEL_DBFS = -26.0
PAUSE_S = 0.22
FLOOR_DBFS = -85.0  # a recording's pauses are never digital silence
SENTENCES = (
    "This meter listens to a voice, and judges how many of the words would be understood.",
    "In a quiet room, the curve stays close to the top.",
    "When a fan starts, or a busy crowd gathers, the softer sounds vanish first.",
    "Soon whole phrases are lost, although the talker has not changed at all.",
    "The ear adapts to a steady background, and wins a little back.",
    "Once the noise dies away, every syllable is clear again.",
)


def synthesize_sentence(voice: PiperVoice, sentence: str) -> np.ndarray:
    """Return `sentence` at `SAMPLE_RATE_HZ`, followed by `PAUSE_S` of silence."""
    chunks = voice.synthesize(sentence, SynthesisConfig(normalize_audio=False))
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    samples = soxr.resample(samples, voice.config.sample_rate, SAMPLE_RATE_HZ)
    return np.pad(samples, (0, round(PAUSE_S * SAMPLE_RATE_HZ)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Synthesise the demo's clean speech.")
    parser.add_argument("voice", help="a Piper voice's .onnx file")
    parser.add_argument("output", help="the FLAC file to write")
    arguments = parser.parse_args()

    voice = PiperVoice.load(arguments.voice)
    speech = np.concatenate([synthesize_sentence(voice, sentence) for sentence in SENTENCES])
    speech *= 10 ** (LEVEL_DBFS / 20) / np.sqrt(np.mean(speech**2))
    speech += 10 ** (FLOOR_DBFS / 20) * np.random.default_rng(0).standard_normal(len(speech))
    soundfile.write(arguments.output, speech, SAMPLE_RATE_HZ, subtype="PCM_16")
    print(
        f"{arguments.output}: {len(speech) / SAMPLE_RATE_HZ:.1f} s, peak {np.abs(speech).max():.2f}"
    )


if __name__ == "__main__":
    main()
