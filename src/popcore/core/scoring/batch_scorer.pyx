"""The loop from raw text to feature values, with no Python object for any word.

Compiled callers take a workspace from `acquire_workspace`, call its `score_views` with or without
the GIL, and pass it to `release_workspace`.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport (
    MAX_TEXT,
    AnalyserKernel,
    check_text,
    get_item_pointers,
    link_governors,
)
from popcore.core.analysis.batch_parser cimport ParserInput, parse_batch
from popcore.core.analysis.text_view cimport UTF8, TextView, view_string
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport prefetch
from popcore.core.common.pool cimport WorkspacePool
from popcore.core.scoring.count_model cimport (
    CountModel,
    FeatureOutput,
    ScoringWorkspace,
    allocate_output,
)
from popcore.core.scoring.duplicates cimport CHUNK_TEXTS, remove_duplicates
from popcore.core.scoring.feature_set cimport FeatureSet, FeatureSetC
from popcore.core.scoring.ngram_model cimport TokenArraysC
from popcore.core.scoring.token_splitter cimport TokenSplitter
from popcore.core.scoring.token_table cimport TokenTable
from popcore.core.scoring.word_resolver cimport WordColumns, WordResolver

from functools import partial

from popcore.errors import LimitError


cdef enum:
    MIN_REUSE_FRACTION = 16  # The parser reuses nothing unless 1 / this of the tokens are shared.
    PREFETCH_DISTANCE = 8  # Texts.


cdef int score_distinct(
    BatchWorkspace workspace,
    const TextView* texts,
    size_t count,
    const FeatureSetC* features,
    FeatureOutput* output,
) except -1 nogil:
    """Run every stage on one block after another."""
    cdef size_t text_count
    cdef bint is_paused
    while count:
        is_paused = workspace.table.paused_count != 0
        text_count = workspace.splitter.split_block(
            workspace.table.kernel.char_table, texts, count, is_paused
        )
        workspace.table.needs_suffix_hashes = features.needs_ngrams or not is_paused
        workspace.table.lookup_tokens(workspace.splitter.tokens, workspace.splitter.token_count)
        workspace.resolver.resolve_block(workspace.splitter, workspace.table, text_count)
        workspace.score_block(text_count, features, output)
        texts += text_count
        count -= text_count
    return 0


@cython.final
cdef class BatchWorkspace:
    """One thread's token table and scratch memory."""

    def __cinit__(self, AnalyserKernel kernel not None, CountModel model not None):
        self.model, self.table = model, TokenTable(kernel, model.keys)
        self.splitter, self.resolver = TokenSplitter(), WordResolver()
        self.scoring = ScoringWorkspace()
        self.parser_scratch, self.view_memory = ByteBuffer(), ByteBuffer()

    cdef int score_views(
        self,
        const TextView* texts,
        size_t count,
        const FeatureSetC* features,
        FeatureOutput* output,
    ) except -1 nogil:
        """Score `count` texts within the length limit, and advance `output` past them."""
        cdef TextView[CHUNK_TEXTS] distinct
        cdef uint16_t[CHUNK_TEXTS] indices
        cdef size_t i, _, chunk_size, distinct_count
        cdef double* row
        for i in range(count):
            self.max_text_length = max(self.max_text_length, <size_t>texts[i].length)
        if count == 1:
            return score_distinct(self, texts, 1, features, output)
        while count:
            chunk_size, row = min(count, <size_t>CHUNK_TEXTS), output.column
            distinct_count = remove_duplicates(texts, chunk_size, distinct, indices)
            score_distinct(self, distinct, distinct_count, features, output)
            if distinct_count < chunk_size and features.count:
                output.column += chunk_size - distinct_count
                for _ in range(features.count):
                    for i in reversed(range(chunk_size)):
                        row[i] = row[indices[i]]
                    row += output.row_stride
            texts += chunk_size
            count -= chunk_size
        return 0

    cdef int score_block(
        self, size_t text_count, const FeatureSetC* features, FeatureOutput* output
    ) except -1 nogil:
        """Parse and score the resolver's words."""
        cdef const WordColumns* words = &self.resolver.words
        cdef size_t i, word_count = words.offsets[text_count]
        cdef ParserInput texts = ParserInput(
            self.table.kernel.config.parser,
            words.feature_bits,
            words.offsets,
            NULL,
            text_count,
            words.heads,
        )
        if self.splitter.id_count - self.splitter.token_count > word_count // MIN_REUSE_FRACTION:
            texts.links = self.splitter.links
        if features.needs_arcs:
            parse_batch(texts, self.parser_scratch)
            memcpy(words.scratch_heads, words.heads, 4 * word_count)
            link_governors(words.ranks, words.scratch_heads, word_count, words.governors)
        for i in range(text_count + 1):
            words.keyed_offsets[i] = words.ranks[words.offsets[i]]
        self.foreign_count += words.foreign_count
        return self.model.score_block(
            self.scoring,
            words.key_ids,
            words.governors,
            words.keyed_offsets,
            TokenArraysC(
                words.morph_features, words.heads, words.offsets, words.spellings, texts.links
            ),
            text_count,
            features,
            output,
        )


cdef size_t count_utf8_characters(const uint8_t* data, size_t size) noexcept nogil:
    cdef size_t i, count = 0
    for i in range(size):
        count += (data[i] & 0xC0) != 0x80
    return count


@cython.final
cdef class BatchScorer:
    """An analyser joined to a count model.

    After a call that met unknown or foreign words, it calls `report_counts(keyed_count,
    unknown_count, foreign_count)` with the counts since the previous report.
    """

    def __cinit__(self, AnalyserKernel kernel not None, CountModel model not None, report_counts):
        self.kernel, self.model, self.report_counts = kernel, model, report_counts
        self.workspace_pool = WorkspacePool(partial(BatchWorkspace, kernel, model))

    cdef BatchWorkspace acquire_workspace(self, bint is_single_call):
        """Check that no mapped file has changed, and return an idle workspace."""
        self.kernel.check_mapping(is_single_call)
        if self.model.guard is not None and self.model.guard is not self.kernel.guard:
            self.model.guard.check_file(is_single_call)
        cdef BatchWorkspace workspace = <BatchWorkspace>self.workspace_pool.acquire()
        workspace.foreign_count = 0
        workspace.scoring.keyed_count = workspace.scoring.unknown_count = 0
        return workspace

    cdef int release_workspace(self, BatchWorkspace workspace) except -1:
        cdef size_t keyed_count = self.unreported_count + workspace.scoring.keyed_count
        cdef size_t unknown_count = workspace.scoring.unknown_count
        cdef size_t foreign_count = workspace.foreign_count
        self.workspace_pool.release(workspace, workspace.max_text_length)
        self.unreported_count = 0 if unknown_count or foreign_count else keyed_count
        if unknown_count or foreign_count:
            self.report_counts(keyed_count, unknown_count, foreign_count)
        return 0

    def clear_token_tables(self):
        """Empty the token table of every idle workspace, as a benchmark must between rounds."""
        for workspace in self.workspace_pool.idle:
            workspace.table.clear()

    def score_text(self, text, FeatureSet features not None):
        """Return the value of the only feature in `features` for one text."""
        cdef double value
        cdef FeatureOutput output = FeatureOutput(&value, 1)
        if features.c.count != 1:
            raise ValueError(f"features must have 1 feature, got {features.c.count}")
        check_text(text)
        cdef TextView view = view_string(<PyObject*>text)
        cdef BatchWorkspace workspace = self.acquire_workspace(True)
        # Reacquiring the GIL can take a thousand times as long as one sentence, so it is kept.
        workspace.score_views(&view, 1, &features.c, &output)
        self.release_workspace(workspace)
        return value

    def score_texts(
        self, tuple texts not None, FeatureSet features not None, Py_ssize_t first_index=0
    ):
        """Return an array with a row for each feature and a column for each text.

        `first_index` is the caller's index of texts[0], for error messages.
        """
        cdef FeatureOutput output
        cdef size_t i, count = len(texts)
        cdef PyObject** items = get_item_pointers(texts)
        values = allocate_output(&output, features.c.count, count)
        cdef BatchWorkspace workspace = self.acquire_workspace(False)
        cdef TextView* views = <TextView*>workspace.view_memory.reserve(count * sizeof(TextView))
        for i in range(count):
            prefetch(items[min(i + PREFETCH_DISTANCE, count - 1)])
            check_text(<object>items[i], first_index + i)
            views[i] = view_string(items[i])
        if count == 1:
            workspace.score_views(views, count, &features.c, &output)
        else:
            with nogil:
                workspace.score_views(views, count, &features.c, &output)
        self.release_workspace(workspace)
        return values

    def score_utf8(
        self,
        const uint8_t[::1] data not None,
        const int64_t[::1] starts not None,
        const int64_t[::1] ends not None,
        FeatureSet features not None,
        Py_ssize_t first_index=0,
    ):
        """`score_texts` for the UTF-8 texts `data[starts[i]:ends[i]]`, without copying them.

        Invalid UTF-8 raises UnicodeDecodeError, whose position is within a token.
        """
        cdef FeatureOutput output
        cdef size_t i, size, count = len(starts)
        if len(starts) != len(ends):
            raise ValueError(f"got {len(starts)} starts but {len(ends)} ends")
        values = allocate_output(&output, features.c.count, count)
        cdef BatchWorkspace workspace = self.acquire_workspace(False)
        cdef TextView* views = <TextView*>workspace.view_memory.reserve(count * sizeof(TextView))
        cdef const uint8_t* base = &data[0] if data.shape[0] else <const uint8_t*>b""
        for i in range(count):
            if not 0 <= starts[i] <= ends[i] <= data.shape[0]:
                raise ValueError(
                    f"item {first_index + i} lies outside the {len(data)} bytes of data"
                )
            size = ends[i] - starts[i]
            if size > MAX_TEXT and (
                size > 4 * MAX_TEXT or count_utf8_characters(base + starts[i], size) > MAX_TEXT
            ):
                raise LimitError(
                    f"item {first_index + i} is over the limit of {MAX_TEXT:,} characters"
                )
            views[i] = TextView(<const char*>base + starts[i], size, UTF8)
        with nogil:
            workspace.score_views(views, count, &features.c, &output)
        self.release_workspace(workspace)
        return values
