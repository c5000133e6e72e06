"""Latent semantic analysis: the truncated SVD of a log-entropy term-document matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.errors import InputError, require_extra
from popcore.storage.container import Arrays
from popcore.storage.schema import LsaSections
from popcore.training.model.aggregation import LOW_32_MASK, as_indices
from popcore.training.model.combine import MergedCounts
from popcore.training.model.counts import ShardLoader

DEFAULT_LSA_TERMS = 100_000
MAX_DIMENSIONS = 1000

_BYTES_PER_NONZERO = 48  # Peak, while the matrix is assembled.
_MAX_DENSE_CELLS = 1 << 20  # Up to this matrix size, the exact dense SVD is fast.


@dataclass(frozen=True)
class LsaTrainer:
    """Computes vectors of up to `dimensions` for the `term_count` most frequent keys."""

    dimensions: int
    term_count: int

    def __post_init__(self) -> None:
        if not 1 <= self.dimensions <= MAX_DIMENSIONS:
            raise ValueError(f"lsa must be from 1 to {MAX_DIMENSIONS}, got {self.dimensions}")
        if self.term_count < 1:
            raise ValueError(f"lsa_terms must be at least 1, got {self.term_count}")
        with require_extra("lsa", "scipy>=1.13"):
            import scipy  # noqa: F401

    def _build_count_matrix(
        self, shards: Sequence[ShardLoader], merged: MergedCounts, memory_limit: int
    ) -> tuple[Any, int]:
        """Return the sparse document-term matrix, and the number of documents in it.

        Documents are sampled at a fixed stride if the matrix would exceed `memory_limit`.
        """
        from scipy.sparse import coo_array, vstack

        hashes = merged.key_hashes[: self.term_count]
        order = np.argsort(hashes)
        nonzero_count = int(merged.document_frequencies[: self.term_count].sum())
        stride = nonzero_count * _BYTES_PER_NONZERO // memory_limit + 1
        blocks, row_offset, document_count = [], 0, 0
        for shard in (load_shard() for load_shard in shards):
            document_count += shard.document_count * bool(len(shard.term_document_pairs))
            terms = order[np.searchsorted(hashes, shard.key_hashes, sorter=order) % len(order)]
            keys = as_indices(shard.term_document_pairs >> 32)
            documents = as_indices(shard.term_document_pairs & LOW_32_MASK)
            is_term = hashes[terms] == shard.key_hashes
            keep_mask = is_term[keys] & ((documents + row_offset) % stride == 0)
            row_count = int(documents.max(initial=0)) + 1
            row_offset += row_count
            values = shard.term_document_counts[keep_mask].astype(np.float64)
            rows = documents[keep_mask].astype(np.int32)
            columns = terms[keys[keep_mask]].astype(np.int32)
            blocks.append(coo_array((values, (rows, columns)), (row_count, len(hashes))).tocsr())
        return vstack(blocks, format="csr"), -(-document_count // stride)

    def build_sections(
        self, shards: Sequence[ShardLoader], merged: MergedCounts, memory_limit: int
    ) -> Arrays:
        """Return each key's entropy-weighted vector, quantised to int16, and its scale."""
        matrix, document_count = self._build_count_matrix(shards, merged, memory_limit)
        if document_count < 2:
            raise InputError(f"LSA needs at least two documents, got {document_count}")
        term_totals = np.bincount(matrix.indices, matrix.data, matrix.shape[1])
        probabilities = matrix.data / term_totals[matrix.indices]
        negative_entropies = np.bincount(
            matrix.indices, probabilities * np.log(probabilities), len(term_totals)
        )
        weights = (1 + negative_entropies / np.log(document_count)).round(12)
        matrix.data = np.log1p(matrix.data) * weights[matrix.indices]
        vectors = _compute_singular_vectors(matrix, self.dimensions) * weights[:, None]
        scales = np.abs(vectors).max(axis=1) / np.iinfo(np.int16).max
        scales[scales < 1e-16] = 0  # Rounding error: the key is orthogonal to every dimension.
        vectors = np.divide(
            vectors, scales[:, None], np.zeros_like(vectors), where=scales[:, None] > 0
        )
        return {
            LsaSections.VECTORS: np.rint(vectors).astype(np.int16),
            LsaSections.SCALES: scales.astype(np.float32),
        }


def _compute_singular_vectors(matrix: Any, dimensions: int) -> NDArray[np.float64]:
    """Return the first `dimensions` right singular vectors as columns, up to the matrix's rank."""
    from scipy.sparse.linalg import svds

    if not matrix.data.any():
        raise InputError("LSA needs documents that differ, but all have the same term counts")
    if dimensions >= min(matrix.shape) or matrix.shape[0] * matrix.shape[1] <= _MAX_DENSE_CELLS:
        _, values, vectors = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        initial = np.random.default_rng(0).normal(size=min(matrix.shape))
        _, values, vectors = svds(matrix, dimensions, v0=initial, return_singular_vectors="vh")
    order = np.argsort(-values)[:dimensions]
    leading: NDArray[np.float64] = vectors[order[values[order] > 1e-7 * values.max()]].T
    return leading
