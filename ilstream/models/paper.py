"""Nemala and Elhilali's model: HOSVD, MLDA, two GMMs and an SVM, and a five-unit network."""

import numpy as np

from ilstream.dense_layers import Affine
from ilstream.hearing.cochlea import CHANNEL_COUNT
from ilstream.hearing.cortex import (
    COLUMN_COUNT,
    RATES_HZ,
    SCALES_PER_OCTAVE,
    build_expansion_matrix,
)
from ilstream.hearing.front_end import Blocks
from ilstream.models.interface import Model, Scorer
from ilstream.models.outputs import create_outputs
from ilstream.models.storage import ModelFile

CORE_SHAPE = (4, 5, 7)  # scale, rate and frequency components kept by the HOSVD
REDUCED_FEATURE_COUNT = 60
_TALKER_IL = 0.1
_IL_LIMIT = 1e-3  # il stays this far from 0 and 1, so that the margin is finite


class Reducer:
    """Blocks to the paper's feature vectors, without ever building their full tensors."""

    def __init__(
        self,
        scale_basis: np.ndarray,
        rate_basis: np.ndarray,
        frequency_basis: np.ndarray,
        projection: np.ndarray,
        offset: np.ndarray,
    ) -> None:
        across = np.einsum("nsf,sa,fc->nac", build_expansion_matrix(), scale_basis, frequency_basis)
        over_rates = np.einsum("rb,abcz->racz", rate_basis, projection.reshape(*CORE_SHAPE, -1))
        self._across = Affine(across.reshape(COLUMN_COUNT, -1))
        self._over_rates = Affine(over_rates.reshape(-1, len(offset)), offset)

    def __call__(self, blocks: Blocks) -> np.ndarray:
        by_rate = self._across(blocks.columns.reshape(-1, COLUMN_COUNT)).reshape(
            len(blocks.columns), -1
        )
        return self._over_rates(by_rate / np.sqrt(blocks.reference)[:, None])


class PaperModel(Model):
    """Evaluates the arrays that `ilstream.research.training.paper` takes from scikit-learn."""

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self.reduce_blocks = Reducer(
            file.get_array("scale_basis", len(SCALES_PER_OCTAVE), CORE_SHAPE[0]),
            file.get_array("rate_basis", len(RATES_HZ), CORE_SHAPE[1]),
            file.get_array("frequency_basis", CHANNEL_COUNT, CORE_SHAPE[2]),
            file.get_array("projection", int(np.prod(CORE_SHAPE)), REDUCED_FEATURE_COUNT),
            file.get_array("offset", REDUCED_FEATURE_COUNT),
        )
        # Two mixtures of Gaussians: for intelligible speech, then for unintelligible.
        weights = file.get_positive_array("gmm_weights", 2, None)
        means = file.get_array("gmm_means", *weights.shape, REDUCED_FEATURE_COUNT).reshape(
            -1, REDUCED_FEATURE_COUNT
        )
        precisions = 1 / file.get_positive_array(
            "gmm_variances", *weights.shape, REDUCED_FEATURE_COUNT
        ).reshape(means.shape)
        constant = np.log(precisions / (2 * np.pi)) - means**2 * precisions
        self._log_densities = Affine(
            np.hstack([means * precisions, -precisions / 2]).T,
            np.log(weights.ravel()) + constant.sum(axis=1) / 2,
        )
        self._bin_edges = file.get_array("bin_edges", 2, None)
        self._bin_posteriors = file.get_array("bin_posteriors", 2, self._bin_edges.shape[1] + 1)

        self._dual = file.get_array("svm_dual", None)
        vectors = file.get_array("svm_vectors", len(self._dual), REDUCED_FEATURE_COUNT)
        gamma = float(file.get_positive_array("svm_gamma"))
        self._exponents = Affine(
            gamma * np.column_stack([2 * vectors, -np.ones(len(vectors))]).T,
            -gamma * (vectors**2).sum(axis=1),
        )
        self._intercept = float(file.get_array("svm_intercept"))

        self._hidden = file.get_array("hidden_weights", 2, 5), file.get_array("hidden_bias", 5)
        self._output = file.get_array("output_weights", 5), float(file.get_array("output_bias"))

    def compute_log_likelihoods(self, features: np.ndarray) -> np.ndarray:
        """Under each of the two mixtures: [blocks, 2]."""
        terms = self._log_densities(np.hstack([features, features**2]))
        return np.logaddexp.reduce(terms.reshape(len(features), 2, -1), axis=2)

    def compute_posterior_ratio(self, features: np.ndarray) -> np.ndarray:
        """Return the paper's R, from the posteriors of the two likelihoods' bins."""
        tables = zip(self._bin_edges, self._bin_posteriors, strict=True)
        high, low = (
            posteriors[edges.searchsorted(likelihoods)] + 1e-3
            for (edges, posteriors), likelihoods in zip(
                tables, self.compute_log_likelihoods(features).T, strict=True
            )
        )
        return high / (high + low)

    def compute_svm_distance(self, features: np.ndarray) -> np.ndarray:
        """Return the SVM's signed distance from its boundary, positive on the intelligible side."""
        exponents = self._exponents(np.column_stack([features, (features**2).sum(axis=1)]))
        return (np.exp(np.maximum(exponents, -60)) * self._dual).sum(axis=1) + self._intercept

    def compute_evidence(self, features: np.ndarray) -> np.ndarray:
        """Return the network's two inputs: one generative, one discriminative."""
        return np.column_stack(
            [self.compute_posterior_ratio(features), self.compute_svm_distance(features)]
        )

    def compute_il(self, evidence: np.ndarray) -> np.ndarray:
        """Return the network's output: the paper's IL score, before it is limited to 0..1."""
        hidden = np.tanh(evidence @ self._hidden[0] + self._hidden[1])
        return hidden @ self._output[0] + self._output[1]

    def start(self) -> Scorer:
        """Return a stateless scorer. With no speech detector, any block with a score is speech."""
        return self._score_blocks

    def _score_blocks(self, blocks: Blocks) -> np.ndarray:
        il = self.compute_il(self.compute_evidence(self.reduce_blocks(blocks))).clip(
            _IL_LIMIT, 1 - _IL_LIMIT
        )
        margin_db = np.log(il / (1 - il)) / self.slope_per_db
        return create_outputs(len(il), margin_db=margin_db, talker=il > _TALKER_IL)
