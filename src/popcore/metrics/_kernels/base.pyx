"""The evaluation loop that all reference metrics and all their methods share.

The input is divided into groups. Each hypothesis of a group is compared with each reference set of
that group. A corpus is many 1 x 1 groups, an n-best list is an n x 1 group, and a pairwise matrix
is one n x m group.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport get_item_pointers
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.offsets cimport validate_offsets
from popcore.metrics._kernels.ngrams cimport NgramIndex
from popcore.metrics._kernels.tokens cimport (
    MetricTokenizer,
    TokenBatch,
    TokenSequence,
    get_sequence,
)

import numpy as np

from popcore.utils.parallel import check_cancelled


cdef enum:
    PAIR_OVERHEAD = 64  # The fixed cost of comparing two texts, in inner-loop iterations.
    MAX_SENTENCE_LENGTH = 4096  # Characters. No normalisation expands them to a limit on tokens.


cdef class MetricKernel:
    """A metric's sufficient statistics and its formula. Subclasses override four cdef methods.

    An instance owns scratch memory, so it is not thread-safe.
    """

    def __cinit__(self, *_, **__):
        self.ngram_index, self.layer_count, self.order_count, self.sign = NgramIndex(), 1, 1, 1

    cdef int check_interrupt(self) except -1 with gil:
        """Run pending signal handlers, and raise if this thread's task is cancelled."""
        self.iteration_count = 0
        PyErr_CheckSignals()
        check_cancelled()
        return 0

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        """Preprocess the texts of a group. `sequences` is indexed by layer, then text."""
        return self.ngram_index.assign_ids(sequences, text_count, self.order_count)

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        """Select the group's texts in `range(start, end)` as the references."""
        self.ngram_index.set_references(start, end)
        return 0

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        """Write to `row` the statistics of hypothesis `text`. Rows are additive over a corpus."""
        with gil:
            raise NotImplementedError

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        """Return the score of one row of statistics, or of a sum of rows."""
        return 0

    def score_rows(self, const double[:, ::1] rows not None, bint is_sentence):
        """Return the score of each row of statistics."""
        if rows.shape[1] != self.width:
            raise ValueError(
                f"each row of statistics must have {self.width} values, got {rows.shape[1]}"
            )
        scores = np.empty(rows.shape[0])
        cdef double[::1] view = scores
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            view[i] = self.compute_score(&rows[i, 0], is_sentence)
        return scores

    def evaluate_groups(
        self,
        TokenBatch hypotheses not None,
        TokenBatch references not None,
        const int64_t[::1] reference_offsets not None,
        const int64_t[::1] hypothesis_offsets not None,
        const int64_t[::1] set_offsets not None,
        bint return_statistics,
    ):
        """Compare each hypothesis with each reference set of its group.

        Args:
            hypotheses: The tokenized hypotheses.
            references: The tokenized references.
            reference_offsets: CSR offsets that divide `references` into sets.
            hypothesis_offsets: CSR offsets that divide `hypotheses` into groups.
            set_offsets: CSR offsets that divide the reference sets into groups.
            return_statistics: Whether to return rows of statistics instead of scores.

        Returns:
            One score or row per pair, ordered by group, hypothesis and reference set.
        """
        cdef Py_ssize_t group, pair_count = 0, group_count = len(set_offsets) - 1
        check_layer_count("hypotheses", hypotheses, self.layer_count)
        check_layer_count("references", references, self.layer_count)
        if not len(reference_offsets):
            raise ValueError("reference_offsets must not be empty")
        if len(hypothesis_offsets) != len(set_offsets):
            raise ValueError(
                f"hypothesis_offsets must have {len(set_offsets)} elements like set_offsets, "
                f"got {len(hypothesis_offsets)}"
            )
        validate_offsets(hypothesis_offsets, len(hypotheses), 0)
        validate_offsets(set_offsets, len(reference_offsets) - 1, 0)
        validate_offsets(
            reference_offsets[set_offsets[0] : set_offsets[group_count] + 1], len(references), 1
        )
        for group in range(group_count):
            pair_count += (hypothesis_offsets[group + 1] - hypothesis_offsets[group]) * (
                set_offsets[group + 1] - set_offsets[group]
            )
        result = np.empty(pair_count * self.width if return_statistics else pair_count)
        if not pair_count:
            return result.reshape(0, self.width) if return_statistics else result
        cdef double[::1] view = result
        cdef double* out = &view[0]
        cdef ByteBuffer scratch = ByteBuffer()
        with nogil:
            for group in range(group_count):
                out = evaluate_group(
                    self,
                    hypotheses,
                    hypothesis_offsets[group],
                    hypothesis_offsets[group + 1] - hypothesis_offsets[group],
                    references,
                    &reference_offsets[set_offsets[group]],
                    set_offsets[group + 1] - set_offsets[group],
                    scratch,
                    out,
                    return_statistics,
                )
        return result.reshape(pair_count, self.width) if return_statistics else result


@cython.final
cdef class SentenceEvaluator:
    """Scores one short hypothesis at a time, holding the GIL and reusing its memory.

    `kernel` is a MetricKernel, or a function that creates one from the tokens of the references.
    """

    cdef object tokenizer, kernel
    cdef TokenBatch hypothesis_tokens, reference_tokens
    cdef ByteBuffer scratch
    cdef bint is_busy  # A tokenizer can run Python code, and so let another thread in.

    def __cinit__(self, tokenizer, kernel):
        self.tokenizer, self.kernel, self.scratch = tokenizer, kernel, ByteBuffer()
        if isinstance(tokenizer, MetricTokenizer):
            self.hypothesis_tokens = TokenBatch((<MetricTokenizer>tokenizer).layer_count)
            self.reference_tokens = TokenBatch((<MetricTokenizer>tokenizer).layer_count)

    cdef TokenBatch tokenize(self, tuple texts, TokenBatch batch):
        """Return the tokens of `texts`, which replace the content of `batch` unless it is None."""
        if batch is None:
            return self.tokenizer(texts, 0)
        batch.values.size, batch.value_offsets.size = 0, sizeof(int64_t)
        (<MetricTokenizer>self.tokenizer).tokenize_batch(
            batch, get_item_pointers(texts), len(texts)
        )
        return batch

    def evaluate(self, hypothesis, tuple references not None):
        """Return the score; or None if a text is long or no str, or another call is running."""
        if self.is_busy or not references or not is_short_text(hypothesis):
            return None
        cdef size_t reference_length = 0
        for reference in references:
            if not is_short_text(reference):
                return None
            reference_length += len(<str>reference) + 1
        if reference_length > 4 * MAX_SENTENCE_LENGTH:
            return None
        self.is_busy = True
        try:
            return self.compare_tokens(
                self.tokenize((hypothesis,), self.hypothesis_tokens),
                self.tokenize(references, self.reference_tokens),
            )
        finally:
            self.is_busy = False

    cdef object compare_tokens(self, TokenBatch hypothesis, TokenBatch references):
        cdef MetricKernel kernel = (
            self.kernel if isinstance(self.kernel, MetricKernel) else self.kernel(references)
        )
        cdef int64_t[2] offsets = [0, len(references)]
        cdef double score
        check_layer_count("hypothesis", hypothesis, kernel.layer_count)
        check_layer_count("references", references, kernel.layer_count)
        evaluate_group(
            kernel, hypothesis, 0, 1, references, offsets, 1, self.scratch, &score, False
        )
        return score


cdef inline bint is_short_text(text) except -1:
    return isinstance(text, str) and len(<str>text) <= MAX_SENTENCE_LENGTH


cdef int check_layer_count(str name, TokenBatch batch, size_t expected) except -1:
    if batch.layer_count != expected:
        raise ValueError(f"{name} must have {expected} token layers, got {batch.layer_count}")
    return 0


cdef double* evaluate_group(
    MetricKernel kernel,
    TokenBatch hypotheses,
    size_t hypothesis_start,
    size_t hypothesis_count,
    TokenBatch references,
    const int64_t* reference_offsets,
    size_t set_count,
    ByteBuffer scratch,
    double* out,
    bint return_statistics,
) except NULL nogil:
    """Write the results of one group to `out`, and return the address after them."""
    cdef size_t i, layer, reference_start = reference_offsets[0]
    cdef size_t reference_count = reference_offsets[set_count] - reference_start
    # The group's texts are its references followed by its hypotheses. If those are the same texts,
    # as in consensus scoring, they are indexed once.
    cdef bint is_self_comparison = (
        hypotheses is references
        and hypothesis_start == reference_start
        and hypothesis_count == reference_count
    )
    cdef size_t first_hypothesis = 0 if is_self_comparison else reference_count
    cdef size_t text_count = first_hypothesis + hypothesis_count
    cdef TokenSequence* sequences = <TokenSequence*>scratch.reserve(
        sizeof(TokenSequence) * kernel.layer_count * text_count + sizeof(double) * hypothesis_count
    )
    cdef double* best_scores = <double*>(sequences + kernel.layer_count * text_count)
    for layer in range(kernel.layer_count):
        for i in range(first_hypothesis):
            sequences[layer * text_count + i] = get_sequence(references, reference_start + i, layer)
        for i in range(hypothesis_count):
            sequences[layer * text_count + first_hypothesis + i] = get_sequence(
                hypotheses, hypothesis_start + i, layer
            )
    kernel.index_group(sequences, text_count)

    cdef double[MAX_WIDTH] row
    cdef double score
    cdef bint needs_score
    cdef size_t column, start, end, reference, step
    cdef size_t width = kernel.width if return_statistics else 1
    cdef size_t iterations_per_reference = PAIR_OVERHEAD * hypothesis_count
    for i in range(first_hypothesis, text_count):
        iterations_per_reference += sequences[i].length * kernel.order_count
    for column in range(set_count):
        start = reference_offsets[column] - reference_start
        end = reference_offsets[column + 1] - reference_start
        step = (end - start) if kernel.is_multi_reference else 1
        needs_score = not return_statistics or step != end - start
        reference = start
        while reference < end:
            count_iterations(
                kernel, iterations_per_reference + sequences[reference].length * kernel.order_count
            )
            kernel.set_references(reference, reference + step)
            for i in range(hypothesis_count):
                kernel.compute_statistics(first_hypothesis + i, row)
                score = kernel.compute_score(row, True) if needs_score else 0
                if reference == start or kernel.sign * score > best_scores[i]:
                    best_scores[i] = kernel.sign * score
                    if return_statistics:
                        memcpy(out + (i * set_count + column) * width, row, sizeof(double) * width)
                    else:
                        out[i * set_count + column] = score
            reference += step
    return out + hypothesis_count * set_count * width
