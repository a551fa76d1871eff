"""A second measure for the general label: how much of the formants' movement survives a fault.

ESTOI resolves the low harmonics and ignores the depth of modulation, so it passes speech that
retains its pitch and loses its formants. This measure uses bands that are wider than the
harmonics' spacing, and a concordance, which falls when a modulation is too shallow.
"""

import numpy as np

from ilstream.research.training.estoi import (
    EstoiReference,
    compute_band_powers,
    split_segments,
)

_EDGES_HZ = np.array([250, 550, 850, 1200, 1600, 2100, 2700, 3400, 4260])
_FLOOR = 0.07  # of each band's mean power


class FormantReference(EstoiReference):
    """Clean speech, against which the changes in spectral shape of other signals are measured."""

    @staticmethod
    def _compute_segments(spectra: np.ndarray) -> np.ndarray:
        powers = compute_band_powers(spectra, _EDGES_HZ)
        segments = split_segments(np.log(powers / (powers.mean(axis=0) + 1e-9) + _FLOOR))
        segments = segments - segments.mean(axis=2, keepdims=True)
        return segments - segments.mean(axis=1, keepdims=True)

    def _compare(self, spectra: np.ndarray) -> float:
        clean, processed = self._segments, self._compute_segments(spectra)
        return float(2 * (clean * processed).sum() / ((clean**2 + processed**2).sum() + 1e-9))


def label_fault(clean: np.ndarray, processed: np.ndarray) -> float:
    """Return the lower of the two measures' equivalent SNRs in dB."""
    references = EstoiReference(clean), FormantReference(clean)
    return min(reference.compute_equivalent_snr_db(processed) for reference in references)
