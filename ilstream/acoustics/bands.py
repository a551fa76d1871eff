"""The seven octave bands of IEC 60268-16, and the standard's speech spectrum."""

import numpy as np

BAND_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
BAND_COUNT = len(BAND_HZ)
BAND_EDGES_HZ = np.array([*BAND_HZ, 2 * BAND_HZ[-1]]) / np.sqrt(2)
MIN_SAMPLE_RATE_HZ = 22_500  # the top octave ends at 11.2 kHz
# Edition 5's male spectrum, relative to its A-weighted level.
SPEECH_SPECTRUM_DB = np.array([-2.5, 0.5, 0.0, -6.0, -12.0, -18.0, -24.0])
