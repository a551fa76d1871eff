"""The attributes of a `Result` that come from its diagnosis."""

from abc import ABC, abstractmethod
from numbers import Real

from ilstream.errors import InputError
from ilstream.results.diagnosis import Diagnosis
from ilstream.results.what_if import Prediction


class DiagnosisAttributes(ABC):
    """The cause, the room's estimates and predictions."""

    @property
    @abstractmethod
    def diagnosis(self) -> Diagnosis:
        """All of these as one object."""

    @property
    def cause(self) -> str | None:
        """The main cause of the loss: noise, reverberation, bandwidth, dropouts or distortion."""
        return self.diagnosis.cause

    @property
    def score_without(self) -> dict[str, float] | None:
        """The score with each cause removed."""
        return self.diagnosis.score_without

    @property
    def noise_reduction_db(self) -> float | None:
        """How much less noise reaches 0.9; None if none is needed, or no amount is enough."""
        return self.diagnosis.noise_reduction_db

    @property
    def score_by_listener(self) -> dict[str, float] | None:
        """The score for "normal", "mild_loss" and "child"."""
        return self.diagnosis.score_by_listener

    @property
    def rt60_s(self) -> float | None:
        """The estimated reverberation time."""
        return self.diagnosis.rt60_s

    @property
    def rt60_uncertainty_s(self) -> float | None:
        """Half the width of the interval around `rt60_s`."""
        return self.diagnosis.rt60_uncertainty_s

    @property
    def snr_db(self) -> float | None:
        """The estimated signal-to-noise ratio."""
        return self.diagnosis.snr_db

    @property
    def band_hz(self) -> list[int]:
        """The centre frequencies of the octaves in `band_snr_db`."""
        return self.diagnosis.band_hz

    @property
    def band_snr_db(self) -> list[float] | None:
        """The estimated signal-to-noise ratio in each octave."""
        return self.diagnosis.band_snr_db

    @property
    def rt60_range_s(self) -> tuple[float, float] | None:
        """The shortest and longest reverberation time if the conditions change, else None."""
        return self.diagnosis.rt60_range_s

    @property
    def snr_range_db(self) -> tuple[float, float] | None:
        """The lowest and highest SNR if the conditions change, else None."""
        return self.diagnosis.snr_range_db

    @property
    def talker_db_spl(self) -> float | None:
        """The talker's mean level, if the input is calibrated."""
        return self.diagnosis.talker_db_spl

    @property
    def binaural_gain_db(self) -> float | None:
        """With `binaural`: the margin that two ears gain over the better ear alone."""
        return summary.gain_db if (summary := self.diagnosis.binaural) else None

    @property
    def ear_scores(self) -> dict[str, float | None] | None:
        """With `binaural`: the score of the "left" and the "right" ear alone."""
        return summary.ear_scores if (summary := self.diagnosis.binaural) else None

    def what_if(self, *, noise_db: float = 0.0, rt60_s: float | None = None) -> Prediction:
        """Predict the score and the STI after a change. Masked time stays outside the score.

        Args:
            noise_db: the change in the background's level, from -100 to 100. -6 is the background
                6 dB lower, or the talker 6 dB louder.
            rt60_s: the new reverberation time, from 0 to 100, as after adding or removing
                absorption. The positions and the SNR stay the same.

        Returns:
            A `Prediction` with `score` and `sti`. Both are None without `score_without`. Without
            `sti`, so is the predicted STI, and the score for a new `rt60_s`.

        Example:
            >>> noise = np.random.default_rng(0).normal(0, 0.1, len(speech))
            >>> result = ilstream.analyze(speech + noise, 16_000)
            >>> result.what_if(noise_db=-6).score > result.score
            True
        """
        if not (isinstance(noise_db, Real) and -100 <= noise_db <= 100):
            raise InputError(f"noise_db must be a number from -100 to 100, not {noise_db!r}")
        if rt60_s is not None and not (isinstance(rt60_s, Real) and 0 <= rt60_s <= 100):
            raise InputError(f"rt60_s must be a number from 0 to 100, not {rt60_s!r}")
        if (predictor := self.diagnosis.predictor) is None:
            return Prediction(None, None)
        return Prediction(
            predictor.predict_score(noise_db, rt60_s), predictor.predict_sti(noise_db, rt60_s)
        )
