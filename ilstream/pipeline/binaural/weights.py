"""The weights with which one frequency band of two ears is summed, as well as a listener can.

A covariance is the Hermitian 2 x 2 matrix E[x xᴴ] of x = (left, right). All bands are stored as
four rows: left power, right power, and the real and imaginary parts of E[left conj(right)].
A steering vector is the talker's complex gain at each ear.
"""

import numpy as np

from ilstream.compiled import inner_kernel

Covariance = tuple[float, float, complex]  # left power, right power, cross term
EarPair = tuple[complex, complex]  # left, right

MIN_POWER = 1e-30  # keeps digital silence invertible


@inner_kernel
def _compute_power(value: complex) -> float:
    return value.real**2 + value.imag**2


@inner_kernel
def load_covariance(stored: np.ndarray, band: int, diagonal_loading: float) -> Covariance:
    """Return one band's covariance, with `diagonal_loading` times its mean power added."""
    left_power, right_power = stored[0, band], stored[1, band]
    added = diagonal_loading * (left_power + right_power) / 2 + MIN_POWER
    return left_power + added, right_power + added, complex(stored[2, band], stored[3, band])


@inner_kernel
def _solve(covariance: Covariance, left: complex, right: complex) -> EarPair:
    """Return inverse(covariance) @ (left, right)."""
    left_power, right_power, cross = covariance
    scale = 1 / (left_power * right_power - _compute_power(cross))
    return (
        scale * (right_power * left - cross * right),
        scale * (left_power * right - cross.conjugate() * left),
    )


@inner_kernel
def compute_whitened_power(reference: Covariance, covariance: Covariance) -> float:
    """Return trace(inverse(reference) @ covariance)."""
    left_power, right_power, cross = reference
    shared = cross.real * covariance[2].real + cross.imag * covariance[2].imag
    determinant = left_power * right_power - _compute_power(cross)
    return (right_power * covariance[0] + left_power * covariance[1] - 2 * shared) / determinant


@inner_kernel
def estimate_steering(noise: Covariance, active: Covariance, frontal_prior: float) -> EarPair:
    """Return the direction in which the covariance `active` most exceeds `noise`.

    This is the principal eigenvector of active @ inverse(noise), scaled to a mean power of 1.
    A frontal source, with an SNR of `frontal_prior` after beamforming, is first added to `active`.
    """
    left, right = _solve(noise, 1 + 0j, 1 + 0j)
    prior = frontal_prior / (left + right).real
    cross = active[2] + prior
    # The columns of inverse(noise) @ active, whose conjugate transpose is the matrix above.
    a, c = _solve(noise, active[0] + prior + 0j, cross.conjugate())
    b, d = _solve(noise, cross, active[1] + prior + 0j)
    half_trace = (a + d).real / 2
    eigenvalue = half_trace + np.sqrt(max(half_trace**2 - (a * d - b * c).real, 0.0))
    # Either row gives the eigenvector. The one with the larger pivot loses less precision.
    left, right = (eigenvalue - d, b) if a.real > d.real else (c, eigenvalue - a)
    power = (_compute_power(left) + _compute_power(right)) / 2
    if not power > MIN_POWER:
        return 1 + 0j, 1 + 0j
    scale = 1 / np.sqrt(power)
    return scale * left.conjugate(), scale * right.conjugate()


@inner_kernel
def _compute_unmasking(noise: Covariance, steering: EarPair, error_factor: float) -> float:
    """Return Durlach's binaural masking level difference, as a power ratio of 1 or more."""
    left_power, right_power, cross = noise
    coherence = np.sqrt(_compute_power(cross) / (left_power * right_power))
    difference = steering[0] * steering[1].conjugate() * cross.conjugate()
    magnitude = np.sqrt(_compute_power(difference))
    cosine = difference.real / magnitude if magnitude > 0 else 1.0
    return max((error_factor - cosine) / (error_factor - coherence), 1.0)


@inner_kernel
def compute_weights(
    noise: Covariance, steering: EarPair, error_factor: float, unmasking_exponent: float
) -> EarPair:
    """Return w, such that wᴴx passes the talker unchanged, with as little noise as listeners reach.

    The minimum-variance (MVDR) weights would cancel a single noise source completely. Listeners
    gain only the masking level difference over their better ear. So w lies between the MVDR
    weights and that ear's, at the point where the output noise has the listeners' power.
    """
    left, right = _solve(noise, steering[0], steering[1])
    min_noise = 1 / (steering[0].conjugate() * left + steering[1].conjugate() * right).real
    left, right = min_noise * left, min_noise * right
    left_snr = _compute_power(steering[0]) / noise[0]
    right_snr = _compute_power(steering[1]) / noise[1]
    ear_noise = 1 / max(left_snr, right_snr)
    if left_snr >= right_snr:
        ear_left, ear_right = steering[0] * (ear_noise / noise[0]), 0j
    else:
        ear_left, ear_right = 0j, steering[1] * (ear_noise / noise[1])
    unmasking = _compute_unmasking(noise, steering, error_factor) ** unmasking_exponent
    excess = ear_noise / unmasking - min_noise
    ear_share = np.sqrt(excess / (ear_noise - min_noise)) if excess > 1e-9 * min_noise else 0.0
    return left + ear_share * (ear_left - left), right + ear_share * (ear_right - right)
