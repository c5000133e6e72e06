"""The loop from candidates to totals: list features, model features and their weighted sum."""

cimport cython
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_FromKindAndData
from libc.math cimport INFINITY, exp, fabs, log1p, log2, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.analyser cimport MAX_TEXT, check_text
from popcore.core.analysis.text_view cimport (
    UTF8,
    TextView,
    decode_utf8,
    get_code_unit,
    view_string,
)
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.offsets cimport validate_offsets
from popcore.core.common.pool cimport WorkspacePool
from popcore.core.scoring.batch_scorer cimport BatchScorer, BatchWorkspace
from popcore.core.scoring.count_model cimport FeatureOutput
from popcore.core.scoring.feature_set cimport FeatureSet
from popcore.rerank._endings cimport Span, count_sentence_boundaries, is_unfinished
from popcore.rerank._segments cimport SortEntry, append_scores, sort_descending, to_sequence
from popcore.rerank._text_counts cimport (
    TextCounts,
    classify_character,
    count_list_units,
    is_consonant_text,
)

import numpy as np

from popcore.formats.nbest.utf8_texts import Utf8Texts


cpdef enum Quantity:
    # What a term measures of a candidate.
    ROW  # A feature of the model, or a row that the caller has computed.
    DECODER_SCORE  # 0 for -inf.
    SCORE_GAP  # The score minus the list's best, scaled up if the scores may be means per token.
    RANK
    RANK_WITHOUT_SCORES
    IS_PLACEHOLDER
    GIBBERISH  # Its row is the count of unknown keys.
    REPETITION
    LENGTH
    LENGTH_GAP
    SENTENCE_GAP
    UNFINISHED
    # Differences from the mean counts under the softmax of the terms before the first of these.
    MISSING_CHARACTERS
    EXTRA_CHARACTERS
    WORD_COUNT_GAP


cpdef enum Scaling:
    RAW
    STANDARDIZED  # To z-scores within the list.
    TIMES_MEAN_LENGTH


cdef enum:
    CHUNK_SIZE = 1024  # Candidates that go through each stage together, in the CPU cache.
    MIN_NOGIL_COUNT = 128  # Reacquiring the GIL can take longer than ranking fewer candidates.

cdef double MIN_SCORE = -1e100  # Replaces -inf, so that differences of scores are finite.
cdef uint32_t[128] ascii_classes
for code in range(128):
    ascii_classes[code] = classify_character(code)
del code


cdef struct Term:
    Quantity quantity
    size_t row
    double weight
    Scaling scaling


cdef struct Constants:  # See `defaults`.
    double max_score_gap
    double mean_score_scale
    double[2] mean_score_range
    double[2] gibberish_unknown_range
    double[2] gibberish_length_range


cdef struct Job:
    # The arguments and results of one call. A matrix has a column for each candidate.
    TextView* texts
    size_t text_count
    const int64_t* bounds
    size_t list_count
    const double* scores  # NULL if there are none.
    const double* external_rows
    double* totals
    double* term_values  # A row for each term, or NULL.


cdef struct CandidateList:
    size_t size
    const TextView* texts
    const TextCounts* counts  # `characters` is 0 for a blank text.
    const double* scores
    double best_score
    uint8_t* is_eligible
    size_t eligible_count  # At least 1, as a divisor.
    double mean_length
    double expected_alphanumerics  # Negative until it is computed.
    double expected_words


@cython.final
cdef class RankingWorkspace:
    """One thread's scratch memory."""

    cdef ByteBuffer views, scores, chunk, columns, scratch
    cdef list normalized_texts  # Keeps the views of one chunk valid.
    cdef size_t max_size

    def __cinit__(self):
        self.views, self.scores, self.chunk = ByteBuffer(), ByteBuffer(), ByteBuffer()
        self.columns, self.scratch = ByteBuffer(), ByteBuffer()


cdef inline double compute_ramp(double value, const double* bounds) noexcept nogil:
    """Map `value` linearly from the interval `bounds` to [0, 1], and clip the result."""
    return min(max((value - bounds[0]) / (bounds[1] - bounds[0]), 0.0), 1.0)


cdef inline double get_score_gap(const CandidateList* candidates, size_t i) noexcept nogil:
    return max(candidates.scores[i], MIN_SCORE) - candidates.best_score if candidates.scores else 0


cdef void standardize_values(const CandidateList* candidates, double* values) noexcept nogil:
    """Convert to z-scores, or to 0 if the variance is only rounding error."""
    cdef double mean = 0, variance = 0
    cdef size_t i
    for i in range(candidates.size):
        mean += values[i] * candidates.is_eligible[i]
    mean /= candidates.eligible_count
    for i in range(candidates.size):
        variance += (values[i] - mean) * (values[i] - mean) * candidates.is_eligible[i]
    cdef double std = sqrt(variance / candidates.eligible_count)
    for i in range(candidates.size):
        values[i] = (values[i] - mean) / std if std > 1e-10 * fabs(mean) else 0


cdef int convert_to_median_deviations(
    const CandidateList* candidates, double* values, ByteBuffer scratch
) except -1 nogil:
    cdef SortEntry* entries = <SortEntry*>scratch.reserve(candidates.size * sizeof(SortEntry))
    cdef size_t i, count = 0
    for i in range(candidates.size):
        entries[count] = SortEntry(values[i], i)
        count += candidates.is_eligible[i]
    sort_descending(entries, count)
    cdef double median = 0
    if count:
        median = (entries[(count - 1) // 2].value + entries[count // 2].value) / 2
    for i in range(candidates.size):
        values[i] = fabs(values[i] - median)
    return 0


cdef void compute_expected_counts(CandidateList* candidates, const double* priors) noexcept nogil:
    cdef double mass, max_prior = -INFINITY, total_mass = 0, alphanumerics = 0, words = 0
    cdef size_t i
    for i in range(candidates.size):
        if candidates.is_eligible[i]:
            max_prior = max(max_prior, priors[i])
    for i in range(candidates.size):
        if candidates.is_eligible[i]:
            mass = exp(priors[i] - max_prior)
            total_mass += mass
            alphanumerics += mass * candidates.counts[i].alphanumerics
            words += mass * candidates.counts[i].words
    candidates.expected_alphanumerics = alphanumerics / max(total_mass, 1.0)
    candidates.expected_words = words / max(total_mass, 1.0)


cdef int decode_text(TextView text, ByteBuffer scratch, Span* result) except -1 nogil:
    cdef uint32_t* characters = <uint32_t*>scratch.reserve(text.length * sizeof(uint32_t))
    cdef Py_ssize_t i, length = text.length
    if text.encoding == UTF8:
        length = max(decode_utf8(text, characters), 0)
    else:
        for i in range(length):
            characters[i] = get_code_unit(text, i)
    result[0] = Span(characters, characters + length)
    return 0


cdef inline bint needs_normalization(const TextCounts* counts) noexcept nogil:
    """Return whether normalisation may change the text, or the text may be blank."""
    return counts.unstable_characters or not counts.alphanumerics


@cython.final
cdef class RankingKernel:
    """A weighted sum of terms. It is immutable, so threads can share it.

    Args:
        terms: The (quantity, row, weight, scaling) of each term. The first rows are `features`,
            and the others are the caller's.
        constants: The value of each member of the struct `Constants`.
        terminators: The characters that end a sentence.
        normalize_texts: Takes a list of texts, and returns their normal forms and the lengths of
            those, with 0 for a blank one. It gets only texts that are unstable or may be blank.
        scorer: The scorer of `features`, or None if there are none.
        features: The model's features.
    """

    cdef ByteBuffer term_memory, terminator_memory
    cdef const Term* terms
    cdef size_t term_count, model_row_count, external_row_count
    cdef Constants constants
    cdef Span terminators
    cdef object normalize_texts
    cdef BatchScorer scorer
    cdef FeatureSet features
    cdef WorkspacePool workspace_pool

    def __cinit__(
        self,
        terms,
        constants,
        str terminators not None,
        normalize_texts,
        BatchScorer scorer,
        FeatureSet features,
    ):
        cdef Term term
        if (scorer is None) != (features is None):
            raise ValueError("scorer and features must both be None, or neither")
        self.constants, self.normalize_texts = constants, normalize_texts
        self.scorer, self.features = scorer, features
        self.model_row_count = 0 if features is None else features.c.count
        self.term_memory, self.terminator_memory = ByteBuffer(), ByteBuffer()
        for quantity, row, weight, scaling in terms:
            term = Term(quantity, row, weight, scaling)
            self.term_memory.append(&term, sizeof(Term))
            if term.quantity in (ROW, GIBBERISH) and term.row >= self.model_row_count:
                self.external_row_count = max(
                    self.external_row_count, term.row + 1 - self.model_row_count
                )
        self.terms = <Term*>self.term_memory.data
        self.term_count = self.term_memory.size // sizeof(Term)
        decode_text(view_string(<PyObject*>terminators), self.terminator_memory, &self.terminators)
        self.workspace_pool = WorkspacePool(RankingWorkspace)

    def compute_totals(
        self,
        texts,
        const int64_t[::1] bounds not None,
        const double[::1] scores,
        const double[:, ::1] external_rows,
        double[:, ::1] term_values=None,
    ):
        """Return the total of each candidate, which is -inf for a blank one or a placeholder.

        `term_values` receives the scaled, unweighted value of each term.
        """
        cdef size_t i, count = len(texts)
        validate_offsets(bounds, count, 1)
        if not count or bounds[0] or bounds[len(bounds) - 1] != count:
            raise ValueError(f"bounds must run from 0 to {count}, which must be positive")
        cdef double[::1] total_view = (totals := np.empty(count))
        cdef Job job = Job(
            NULL, count, &bounds[0], len(bounds) - 1, NULL, NULL, &total_view[0], NULL
        )
        if scores is not None:
            if len(scores) != count:
                raise ValueError(f"scores must have {count} elements, got {len(scores)}")
            job.scores = &scores[0]
        if self.external_row_count:
            validate_shape("external_rows", external_rows, self.external_row_count, count)
            job.external_rows = &external_rows[0, 0]
        if term_values is not None and self.term_count:
            validate_shape("term_values", term_values, self.term_count, count)
            job.term_values = &term_values[0, 0]
        cdef RankingWorkspace workspace = self.workspace_pool.acquire()
        job.texts = <TextView*>workspace.views.reserve(count * sizeof(TextView))
        if isinstance(texts, Utf8Texts):
            view_utf8_texts(texts.data, texts.starts, texts.ends, job.texts, count)
        else:
            texts = tuple(texts)
            for i in range(count):
                check_text(texts[i], i)
                job.texts[i] = view_string(<PyObject*>(<tuple>texts)[i])
        self.run_job(&job, workspace)
        self.workspace_pool.release(workspace, workspace.max_size)
        return totals

    def select_best(self, texts, scores):
        """Return the best of `texts`, or None unless the arguments are valid plain sequences."""
        cdef tuple items = to_sequence(texts)
        if not items or self.external_row_count:
            return None
        cdef size_t i, best_index = 0, count = len(items)
        cdef int64_t[2] bounds = [0, count]
        for text in items:
            if not isinstance(text, str) or len(<str>text) > MAX_TEXT:
                return None
        cdef RankingWorkspace workspace = self.workspace_pool.acquire()
        workspace.scores.size = 0
        if scores is not None and not append_scores(scores, count, workspace.scores):
            self.workspace_pool.release(workspace, workspace.max_size)
            return None
        cdef Job job = Job(NULL, count, &bounds[0], 1, NULL, NULL, NULL, NULL)
        job.texts = <TextView*>workspace.views.reserve(count * sizeof(TextView))
        job.totals = <double*>workspace.scores.reserve(count * sizeof(double))
        job.scores = NULL if scores is None else <double*>workspace.scores.data
        for i in range(count):
            job.texts[i] = view_string(<PyObject*>items[i])
        self.run_job(&job, workspace)
        for i in range(1, count):
            best_index = i if job.totals[i] > job.totals[best_index] else best_index
        self.workspace_pool.release(workspace, workspace.max_size)
        return items[best_index]

    cdef int run_job(self, const Job* job, RankingWorkspace workspace) except -1:
        cdef BatchWorkspace scoring = None
        cdef size_t i
        workspace.max_size = job.text_count
        for i in range(job.text_count):
            workspace.max_size = max(workspace.max_size, <size_t>job.texts[i].length)
        if self.scorer is not None:
            scoring = self.scorer.acquire_workspace(job.list_count == 1)
        if job.text_count < MIN_NOGIL_COUNT:
            self.evaluate_chunks(job, workspace, scoring)
        else:
            with nogil:
                self.evaluate_chunks(job, workspace, scoring)
        workspace.normalized_texts = None
        return 0 if scoring is None else self.scorer.release_workspace(scoring)

    cdef int evaluate_chunks(
        self, const Job* job, RankingWorkspace workspace, BatchWorkspace scoring
    ) except -1 nogil:
        cdef size_t i, start, count, offset, first = 0, last = 0
        cdef double* model_rows
        cdef TextCounts* counts
        cdef FeatureOutput output
        while first < job.list_count:
            start = job.bounds[first]
            while last < job.list_count and job.bounds[last] - start < CHUNK_SIZE:
                last += 1
            count = job.bounds[last] - start
            model_rows = <double*>workspace.chunk.reserve(
                count * (self.model_row_count * sizeof(double) + sizeof(TextCounts))
            )
            counts = <TextCounts*>(model_rows + count * self.model_row_count)
            for i in range(first, last):
                count_list_units(
                    job.texts + job.bounds[i],
                    job.bounds[i + 1] - job.bounds[i],
                    ascii_classes,
                    counts + (job.bounds[i] - start),
                    workspace.scratch,
                )
            for i in range(count):
                if needs_normalization(counts + i):
                    self.normalize_chunk(job.texts + start, counts, count, workspace)
                    break
            if self.model_row_count:
                output = FeatureOutput(model_rows, count)
                scoring.score_views(job.texts + start, count, &self.features.c, &output)
            for i in range(first, last):
                offset = job.bounds[i] - start
                output = FeatureOutput(model_rows + offset, count)
                self.evaluate_list(job, i, counts + offset, output, workspace)
            first = last
        return 0

    cdef int normalize_chunk(
        self, TextView* texts, TextCounts* counts, size_t count, RankingWorkspace workspace
    ) except -1 with gil:
        """Replace the views and counts of the texts that need it by those of their normal forms."""
        cdef size_t i
        cdef list indices = [], originals = []
        for i in range(count):
            if needs_normalization(counts + i):
                indices.append(i)
                originals.append(copy_text(texts[i]))
        workspace.normalized_texts, lengths = self.normalize_texts(originals)
        for i, text, length in zip(indices, workspace.normalized_texts, lengths, strict=True):
            check_text(text)
            texts[i] = view_string(<PyObject*>text)
            count_list_units(texts + i, 1, ascii_classes, counts + i, workspace.scratch)
            counts[i].characters = int(length)
        return 0

    cdef int evaluate_list(
        self,
        const Job* job,
        size_t list_index,
        const TextCounts* counts,
        FeatureOutput model_rows,
        RankingWorkspace workspace,
    ) except -1 nogil:
        cdef size_t i, term_index, start = job.bounds[list_index]
        cdef size_t size = job.bounds[list_index + 1] - start
        cdef double* totals = job.totals + start
        cdef double* values = <double*>workspace.columns.reserve(size * (sizeof(double) + 1))
        cdef uint8_t* is_eligible = <uint8_t*>(values + size)
        cdef CandidateList candidates = CandidateList(
            size, job.texts + start, counts, NULL, MIN_SCORE, is_eligible, 0, 0, -1, -1
        )
        if job.scores:
            candidates.scores = job.scores + start
            for i in range(size):
                candidates.best_score = max(candidates.best_score, candidates.scores[i])
        for i in range(size):
            is_eligible[i] = counts[i].characters > 0 and not self.is_placeholder(&candidates, i)
            candidates.eligible_count += is_eligible[i]
            candidates.mean_length += counts[i].words * is_eligible[i]
        candidates.eligible_count = max(candidates.eligible_count, <size_t>1)
        candidates.mean_length /= candidates.eligible_count

        cdef const Term* term
        cdef const double* row
        memset(totals, 0, size * sizeof(double))
        for term_index in range(self.term_count):
            term = self.terms + term_index
            if term.quantity in (ROW, GIBBERISH):
                if term.row < self.model_row_count:
                    row = model_rows.column + term.row * model_rows.row_stride
                else:
                    row = job.external_rows + (term.row - self.model_row_count) * job.text_count
                    row += start
                memcpy(values, row, size * sizeof(double))
            elif term.quantity >= MISSING_CHARACTERS and candidates.expected_alphanumerics < 0:
                compute_expected_counts(&candidates, totals)
            self.compute_quantity(term.quantity, &candidates, values, workspace.scratch)
            if term.scaling == STANDARDIZED:
                standardize_values(&candidates, values)
            elif term.scaling == TIMES_MEAN_LENGTH:
                for i in range(size):
                    values[i] *= candidates.mean_length
            for i in range(size):
                totals[i] += term.weight * values[i]
            if job.term_values:
                memcpy(
                    job.term_values + term_index * job.text_count + start,
                    values,
                    size * sizeof(double),
                )
        for i in range(size):
            totals[i] = totals[i] if is_eligible[i] else -INFINITY
        return 0

    cdef inline bint is_placeholder(self, const CandidateList* candidates, size_t i) noexcept nogil:
        return get_score_gap(candidates, i) < -self.constants.max_score_gap

    cdef int compute_quantity(
        self, Quantity quantity, const CandidateList* candidates, double* values, ByteBuffer scratch
    ) except -1 nogil:
        """Overwrite `values`, which holds the term's row if it has one."""
        cdef const TextCounts* counts = candidates.counts
        cdef const Constants* constants = &self.constants
        cdef size_t i, size = candidates.size
        cdef double share, scale
        cdef Span text
        if quantity == DECODER_SCORE:
            for i in range(size):
                values[i] = candidates.scores[i] if candidates.scores else 0
                values[i] = 0 if values[i] == -INFINITY else values[i]
        elif quantity == SCORE_GAP:
            # A best score near 0 is a mean or a confident decoder's total. The scale suits both.
            share = 1 - compute_ramp(fabs(candidates.best_score), constants.mean_score_range)
            scale = 1 + share * constants.mean_score_scale * (candidates.mean_length + 1)
            for i in range(size):
                values[i] = get_score_gap(candidates, i) * scale
        elif quantity in (RANK, RANK_WITHOUT_SCORES):
            for i in range(size):
                values[i] = log2(1 + i) if quantity == RANK or not candidates.scores else 0
        elif quantity == IS_PLACEHOLDER:
            for i in range(size):
                values[i] = self.is_placeholder(candidates, i)
        elif quantity == GIBBERISH:
            for i in range(size):
                share = values[i] / max(counts[i].words, 1u)
                share = compute_ramp(share, constants.gibberish_unknown_range)
                share = 1 if is_consonant_text(candidates.texts[i]) else share
                scale = compute_ramp(counts[i].alphanumerics, constants.gibberish_length_range)
                values[i] = share * scale if counts[i].alphanumerics else 1
        elif quantity == REPETITION:
            for i in range(size):
                values[i] = <double>counts[i].repeated_bigrams / (max(counts[i].runs, 2u) - 1)
        elif quantity == LENGTH:
            for i in range(size):
                values[i] = counts[i].words
        elif quantity == LENGTH_GAP:
            for i in range(size):
                values[i] = log1p(counts[i].characters)
            convert_to_median_deviations(candidates, values, scratch)
        elif quantity == SENTENCE_GAP:
            for i in range(size):
                decode_text(candidates.texts[i], scratch, &text)
                values[i] = log1p(count_sentence_boundaries(text, self.terminators))
            convert_to_median_deviations(candidates, values, scratch)
        elif quantity == UNFINISHED:
            for i in range(size):
                decode_text(candidates.texts[i], scratch, &text)
                values[i] = is_unfinished(text, self.terminators)
        elif quantity == MISSING_CHARACTERS:
            for i in range(size):
                values[i] = max(candidates.expected_alphanumerics - counts[i].alphanumerics, 0.0)
        elif quantity == EXTRA_CHARACTERS:
            for i in range(size):
                values[i] = max(counts[i].alphanumerics - candidates.expected_alphanumerics, 0.0)
        elif quantity == WORD_COUNT_GAP:
            for i in range(size):
                values[i] = fabs(counts[i].words - candidates.expected_words)
        return 0


cdef str copy_text(TextView text):
    if text.encoding == UTF8:
        return text.data[:text.length].decode()
    return PyUnicode_FromKindAndData(text.encoding, text.data, text.length)


cdef int validate_shape(
    str name, const double[:, ::1] matrix, size_t row_count, size_t column_count
) except -1:
    if matrix is None or matrix.shape[0] != row_count or matrix.shape[1] != column_count:
        raise ValueError(f"{name} must have the shape ({row_count}, {column_count})")
    return 0


cdef int view_utf8_texts(
    bytes data, const int64_t[::1] starts, const int64_t[::1] ends, TextView* views, size_t count
) except -1:
    cdef size_t i
    if data is None or len(starts) != count or len(ends) != count:
        raise ValueError(f"texts must have data, and {count} starts and ends")
    for i in range(count):
        if not 0 <= starts[i] <= ends[i] <= min(len(data), starts[i] + MAX_TEXT):
            raise ValueError(f"text {i} lies outside the data, or has over {MAX_TEXT:,} bytes")
        views[i] = TextView(<const char*>data + starts[i], ends[i] - starts[i], UTF8)
    return 0
