"""Measured head-related and binaural room impulse responses, on the horizontal plane."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy import io, signal

from ilstream.hearing.cochlea import SAMPLE_RATE_HZ

_CIPIC_RATE_HZ = 44_100
_CIPIC_LATERAL_DEG = np.array([-80, -65, -55, *range(-45, 50, 5), 55, 65, 80])  # right is positive
_CIPIC_FRONT_INDEX, _CIPIC_BACK_INDEX = 8, 40  # elevations of 0 and 180 degrees
_AACHEN_RATE_HZ = 48_000


@dataclass(frozen=True, eq=False)
class Head:
    """Impulse responses from each direction to the two ears, in a free field or in a room."""

    name: str
    azimuths_deg: np.ndarray  # counterclockwise from ahead, so 90 is the left
    responses: np.ndarray  # [azimuths, 2 ears, samples] at 16 kHz

    def render(self, samples: np.ndarray, azimuth_deg: float) -> np.ndarray:
        """Return [frames, 2] for a source at the measured azimuth nearest to `azimuth_deg`."""
        distances_deg = abs((self.azimuths_deg - azimuth_deg + 180) % 360 - 180)
        response = self.responses[distances_deg.argmin()]
        return signal.oaconvolve(samples[None], response, axes=1)[:, : len(samples)].T


def _create_head(name: str, azimuths_deg: np.ndarray, responses: np.ndarray, rate: float) -> Head:
    columns = np.ascontiguousarray(responses.reshape(-1, responses.shape[-1]).T, np.float32)
    resampled = soxr.resample(columns, rate, SAMPLE_RATE_HZ)
    return Head(name, azimuths_deg, resampled.T.reshape(len(responses), 2, -1))


def load_cipic_head(path: Path) -> Head:
    """Load one subject's `hrir_final.mat` from the CIPIC database."""
    arrays = io.loadmat(path, variable_names=["hrir_l", "hrir_r"])
    ears = np.stack([arrays["hrir_l"], arrays["hrir_r"]], axis=2)
    responses = np.concatenate([ears[:, _CIPIC_FRONT_INDEX], ears[:, _CIPIC_BACK_INDEX]])
    azimuths_deg = np.r_[-_CIPIC_LATERAL_DEG, 180 + _CIPIC_LATERAL_DEG]
    return _create_head(path.parent.name, azimuths_deg, responses, _CIPIC_RATE_HZ)


def load_sofa_head(path: Path) -> Head:
    """Load the directions with an elevation of 0 from a SOFA file with spherical positions."""
    import netCDF4

    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        azimuths_deg, elevations_deg, _ = file["SourcePosition"][:].T
        is_level = elevations_deg == 0
        responses, rate = file["Data.IR"][:][is_level], float(file["Data.SamplingRate"][0])
    return _create_head(path.stem, azimuths_deg[is_level], responses, rate)


def load_aachen_stairway(directory: Path) -> Head:
    """Load the Aachen database's stairway, with the dummy head 1 m from the source."""
    angles_deg = np.arange(0, 181, 15)  # 90 is ahead; channel 1 is the left ear
    names = [f"air_binaural_stairway_{ear}_1_1_{angle}.mat" for angle in angles_deg for ear in "10"]
    responses = np.array([io.loadmat(directory / name)["h_air"][0] for name in names])
    responses = responses.reshape(len(angles_deg), 2, -1)[..., :_AACHEN_RATE_HZ]
    return _create_head("Aachen stairway", 90 - angles_deg, responses, _AACHEN_RATE_HZ)
