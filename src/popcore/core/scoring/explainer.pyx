"""From one text to its explanation: each word's analysis, counts and share of the score."""

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject, PyObject_GenericSetAttr
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData, PyUnicode_Substring
from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.analyser cimport (
    AnalyserKernel,
    AnalysisWorkspace,
    check_text,
    drop_stop_words,
    parse_block,
)
from popcore.core.analysis.lexicon cimport LemmaRule, LexiconC, WordC, get_retained_length, get_rule
from popcore.core.analysis.scanner cimport (
    FOREIGN_SCRIPT,
    SCANNED,
    TOO_MANY_COMBINING,
    ScanBuffer,
    ScanStatus,
    scan_string,
)
from popcore.core.analysis.text_view cimport TextView, get_code_unit, view_string
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport lookup_batch
from popcore.core.common.hashing cimport get_last_character, prefetch
from popcore.core.common.memory cimport arena_allocate
from popcore.core.common.pool cimport WorkspacePool
from popcore.core.scoring.count_model cimport CountModel, FeatureOutput, ScoringWorkspace
from popcore.core.scoring.feature_set cimport (
    CLASS_LOG_PROB,
    OOV_EXCESS,
    PAIRING,
    SENTENCE_COUNT,
    STATISTIC_COUNT,
    TOKEN_COUNT,
    UNKNOWN_COUNT,
    FeatureSet,
    compute_feature,
)
from popcore.core.scoring.ngram_model cimport TokenArraysC, compute_oov_excess, get_oov_balance
from popcore.core.scoring.symbols cimport pack_morph_features

from copyreg import __newobj__


cdef enum:
    MAX_KEY_LENGTH = 2 * 255  # A retained prefix and an appended string.


@cython.dataclasses.dataclass
@cython.freelist(256)
@cython.no_gc  # The fields are strings and numbers.
cdef class Word:
    """One word of an `Explanation`. A stop word has no key, no governor, and zero counts.

    Attributes:
        text: The word, with any detached particle.
        start: The offset of its first character in the NFC text.
        end: The offset after its last character.
        head: The index of its head in `Explanation.words`; `None` at a root.
        key: Its content morpheme or lemma.
        governor: The index of its nearest ancestor that has a key.
        count: b(w), the occurrences of its key in the corpus.
        df: c(w), the number of documents that contain its key.
        pair_count: b(w,h), the occurrences of its arc to the governor.
        probability: p(w|h); `None` if it has no governor.
        share: What the word and its arc add to `popularity`.
        log_probability: What the word and a following comma or sentence end add to `order`.
        fluency_share: What they add to `fluency`. Both are `None` if the model has no n-grams.
    """

    text: str
    start: cython.Py_ssize_t
    end: cython.Py_ssize_t
    head: object
    key: object = None
    governor: object = None
    count: uint64_t = 0
    df: uint64_t = 0
    pair_count: uint64_t = 0
    probability: object = None
    share: cython.double = 0.0
    log_probability: object = None
    fluency_share: object = None

    def __getstate__(self):
        return None, {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state):
        for name, value in state[1].items():
            setattr(self, name, value)

    def __reduce__(self):
        return __newobj__, (type(self),), self.__getstate__()


@cython.final
cdef class ExplanationWorkspace:
    """One text's columns. Each has an element for each word, and one more."""

    cdef AnalysisWorkspace analysis
    cdef ScoringWorkspace scoring
    cdef ByteBuffer arena
    cdef size_t word_count
    cdef const WordC* words
    cdef const int32_t* heads
    cdef double* feature_values  # An element for each feature.
    cdef double* shares
    cdef double* statistics  # STATISTIC_COUNT elements for each word.
    cdef double token_count
    cdef int64_t* starts
    cdef int64_t* ends
    cdef uint32_t* ranks  # The number of keyed words before it.
    cdef uint32_t* morph_features
    cdef int32_t* scratch_heads
    cdef uint8_t* spellings
    # Indexed by rank.
    cdef uint64_t* key_hashes
    cdef uint32_t* key_ids
    cdef int32_t* governors
    cdef uint32_t* word_indices

    def __cinit__(self):
        self.analysis, self.scoring = AnalysisWorkspace(), ScoringWorkspace()
        self.arena = ByteBuffer()

    cdef int set_words(
        self, const WordC* words, const int32_t* heads, size_t count, size_t feature_count
    ) except -1:
        """Borrow an analysis, and allocate its columns."""
        cdef size_t n = count + 1
        cdef char* cursor = <char*>self.arena.reserve(
            8 * feature_count + n * ((4 + STATISTIC_COUNT) * 8 + 6 * 4 + 1)
        )
        self.words, self.heads, self.word_count = words, heads, count
        self.feature_values = <double*>arena_allocate(&cursor, 8 * feature_count)
        self.shares = <double*>arena_allocate(&cursor, 8 * n)
        self.statistics = <double*>arena_allocate(&cursor, 8 * STATISTIC_COUNT * n)
        self.starts = <int64_t*>arena_allocate(&cursor, 8 * n)
        self.ends = <int64_t*>arena_allocate(&cursor, 8 * n)
        self.key_hashes = <uint64_t*>arena_allocate(&cursor, 8 * n)
        self.ranks = <uint32_t*>arena_allocate(&cursor, 4 * n)
        self.morph_features = <uint32_t*>arena_allocate(&cursor, 4 * n)
        self.scratch_heads = <int32_t*>arena_allocate(&cursor, 4 * n)
        self.key_ids = <uint32_t*>arena_allocate(&cursor, 4 * n)
        self.governors = <int32_t*>arena_allocate(&cursor, 4 * n)
        self.word_indices = <uint32_t*>arena_allocate(&cursor, 4 * n)
        self.spellings = <uint8_t*>arena_allocate(&cursor, n)
        return 0

    cdef void restore_spans(self) noexcept:
        """Write each word's offsets in the text, which count the characters that were dropped."""
        cdef const uint32_t* dropped = self.analysis.buffer.dropped_positions
        cdef size_t i, shift = 0, dropped_count = self.analysis.buffer.dropped_count
        for i in range(self.word_count):
            while shift < dropped_count and dropped[shift] <= self.words[i].start:
                shift += 1
            self.starts[i] = self.words[i].start + shift
            while shift < dropped_count and dropped[shift] < self.words[i].end:
                shift += 1
            self.ends[i] = self.words[i].end + shift

    cdef void complete_statistics(self, size_t keyed_count) noexcept:
        """Add the terms of fluency that `compute_fluency_terms` omits.

        The unknown and foreign words share OOV_EXCESS equally.
        """
        cdef size_t i, rank, oov_count = 0
        cdef double oov_balance = -<double>self.word_count
        cdef int increment
        cdef double* terms
        for rank in range(keyed_count):
            i = self.word_indices[rank]
            terms = self.statistics + i * STATISTIC_COUNT
            terms[<int>UNKNOWN_COUNT] = self.key_ids[rank] == 0
            if self.governors[rank]:
                terms[<int>PAIRING] = (
                    self.scoring.log_probabilities[rank] - self.scoring.count_classes[rank].log_u
                )
            increment = get_oov_balance(True, self.spellings[i], self.key_ids[rank]) + 1
            terms[<int>OOV_EXCESS] = increment != 0
            oov_count += increment != 0
            oov_balance += increment
        cdef double excess_per_word = compute_oov_excess(oov_balance) / max(oov_count, <size_t>1)
        for i in range(self.word_count):
            self.statistics[i * STATISTIC_COUNT + OOV_EXCESS] *= excess_per_word
        # These terms would penalise a rare class and the last word of a sentence in any context.
        self.distribute_evenly(CLASS_LOG_PROB)
        self.distribute_evenly(SENTENCE_COUNT)
        self.token_count = self.distribute_evenly(TOKEN_COUNT)

    cdef double distribute_evenly(self, int statistic) noexcept:
        """Replace each word's value of `statistic` with the mean, and return the total."""
        cdef size_t i
        cdef double total = 0
        for i in range(self.word_count):
            total += self.statistics[i * STATISTIC_COUNT + statistic]
        cdef double mean = total / max(self.word_count, <size_t>1)
        for i in range(self.word_count):
            self.statistics[i * STATISTIC_COUNT + statistic] = mean
        return total


cdef object create_key(const LexiconC* lexicon, const ScanBuffer* buffer, const WordC* word, text):
    """Return the key of `word`: its `text` if the two are equal, which saves an allocation."""
    cdef uint32_t[MAX_KEY_LENGTH] characters
    cdef const LemmaRule* rule = get_rule(lexicon, word.entry)
    cdef size_t i, length = get_retained_length(rule, word.length)
    for i in range(length):
        characters[i] = min(get_last_character(&buffer.prefix_hashes[word.start + i]), 0x10FFFFu)
    memcpy(
        &characters[length],
        lexicon.append_characters + lexicon.append_starts[rule - lexicon.rules],
        4 * rule.append_length,
    )
    length += rule.append_length
    cdef TextView view = view_string(<PyObject*>text)
    if view.length == length:
        for i in range(length):
            if get_code_unit(view, i) != characters[i]:
                break
        else:
            return text
    return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, characters, length)


@cython.final
cdef class Explainer:
    """Creates instances of `explanation_type`, without calling its `__init__`.

    `count_classes` and `pair_counts` are the arrays of `model`. `feature_names` name `features`.
    `alpha` and `beta` weight CMC_DF and DLM in a share. `word_features` are the sums that define a
    word's `log_probability` and `fluency_share`, or None if `features` need no n-grams. Each call
    ends with `report_counts(keyed_count, unknown_count, foreign_count)`.
    """

    cdef CountModel model
    cdef const uint64_t[:, ::1] count_classes
    cdef const uint64_t[::1] pair_counts
    cdef FeatureSet features, word_features
    cdef tuple feature_names
    cdef dict feature_template  # A copy needs no resizing.
    cdef double alpha, beta
    cdef type explanation_type
    cdef object report_counts
    cdef WorkspacePool workspace_pool

    def __cinit__(
        self,
        *,
        CountModel model not None,
        const uint64_t[:, ::1] count_classes not None,
        const uint64_t[::1] pair_counts not None,
        FeatureSet features not None,
        tuple feature_names not None,
        FeatureSet word_features,
        double alpha,
        double beta,
        type explanation_type not None,
        report_counts,
    ):
        if (
            count_classes.shape[0] <= model.c.max_count_class_id
            or count_classes.shape[1] != 2
            or pair_counts.shape[0] <= model.c.max_pair_rank
        ):
            raise ValueError("count_classes and pair_counts must be the arrays of model")
        if len(feature_names) != features.c.count or not features.c.needs_arcs:
            raise ValueError(f"features must need arcs, and match the names {feature_names}")
        if word_features is not None and (
            word_features.c.count != 2 or not features.c.needs_ngrams
        ):
            raise ValueError("word_features must have 2 features, and features must need n-grams")
        self.word_features = word_features
        self.model, self.count_classes, self.pair_counts = model, count_classes, pair_counts
        self.features, self.feature_names = features, feature_names
        self.feature_template = dict.fromkeys(feature_names)
        self.alpha, self.beta, self.report_counts = alpha, beta, report_counts
        self.explanation_type = explanation_type
        self.workspace_pool = WorkspacePool(ExplanationWorkspace)

    def explain_text(self, AnalyserKernel kernel not None, text):
        """Analyse and explain a raw text. Return None if it has to be normalised first."""
        check_text(text)
        kernel.check_mapping(True)
        if self.model.guard is not None and self.model.guard is not kernel.guard:
            self.model.guard.check_file(True)
        cdef ExplanationWorkspace workspace = <ExplanationWorkspace>self.workspace_pool.acquire()
        cdef AnalysisWorkspace analysis = workspace.analysis
        cdef TextView view = view_string(<PyObject*>text)
        cdef size_t i, foreign_count = 0
        analysis.reserve(view.length + 1)
        analysis.reset()
        cdef ScanStatus status = scan_string(kernel.char_table, view, True, &analysis.buffer)
        explanation = None
        if status == SCANNED or (
            status != TOO_MANY_COMBINING and kernel.normalize_for_scoring(text) == text
        ):
            parse_block(analysis, kernel.lookup_scanned(analysis, &kernel.config), &kernel.config)
            workspace.set_words(
                analysis.words, analysis.heads, analysis.word_count, self.features.c.count
            )
            workspace.restore_spans()
            for i in range(analysis.word_count):
                foreign_count += (analysis.words[i].key_hash != 0) & (
                    (analysis.words[i].boundary_flags & FOREIGN_SCRIPT) != 0
                )
            self.score_words(workspace, foreign_count)
            explanation = self.create_explanation(workspace, text, kernel.config.lexicon, None)
        self.workspace_pool.release(workspace, view.length)
        return explanation

    def explain_analysis(self, text, analysed, list spans not None, list keys not None):
        """Explain the AnalysedBatch of one `text`, given each word's span in `text` and its key."""
        cdef const uint8_t[::1] words = analysed.words.tobytes()
        cdef const int32_t[::1] heads = analysed.heads
        cdef size_t i, count = heads.shape[0]
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        if not words.shape[0] // sizeof(WordC) == len(spans) == len(keys) == count:
            raise ValueError(f"words, spans and keys must have {count} elements like heads")
        if self.model.guard is not None:
            self.model.guard.check_file(False)
        cdef ExplanationWorkspace workspace = <ExplanationWorkspace>self.workspace_pool.acquire()
        workspace.set_words(
            <const WordC*>&words[0] if count else NULL,
            &heads[0] if count else NULL,
            count,
            self.features.c.count,
        )
        for i in range(count):
            workspace.starts[i], workspace.ends[i] = spans[i]
        self.score_words(workspace, analysed.foreign_word_count)
        explanation = self.create_explanation(workspace, text, NULL, keys)
        self.workspace_pool.release(workspace, count)
        return explanation

    cdef int score_words(self, ExplanationWorkspace workspace, size_t foreign_count) except -1:
        """Compute the features and the columns of the workspace's words."""
        cdef size_t i, count = workspace.word_count
        for i in range(count):
            workspace.key_hashes[i] = workspace.words[i].key_hash
            workspace.morph_features[i] = pack_morph_features(&workspace.words[i])
            workspace.spellings[i] = workspace.words[i].spelling
            workspace.scratch_heads[i] = workspace.heads[i]
        cdef size_t keyed_count = drop_stop_words(
            workspace.key_hashes,
            workspace.scratch_heads,
            count,
            workspace.ranks,
            workspace.governors,
        )
        for i in range(count):
            workspace.word_indices[workspace.ranks[i]] = i  # The next word overwrites a stop word.
        lookup_batch(&self.model.c.keys, workspace.key_hashes, keyed_count, workspace.key_ids)
        cdef int64_t[2] offsets = [0, count]
        cdef int64_t[2] keyed_offsets = [0, keyed_count]
        cdef FeatureOutput output = FeatureOutput(workspace.feature_values, 1)
        workspace.scoring.unknown_count = 0
        workspace.scoring.word_statistics = workspace.statistics
        memset(workspace.statistics, 0, 8 * STATISTIC_COUNT * count)
        self.model.score_block(
            workspace.scoring,
            workspace.key_ids,
            workspace.governors,
            keyed_offsets,
            TokenArraysC(
                workspace.morph_features, workspace.heads, &offsets[0], workspace.spellings, NULL
            ),
            1,
            &self.features.c,
            &output,
        )
        self.compute_shares(workspace, keyed_count)
        workspace.complete_statistics(keyed_count)
        self.report_counts(keyed_count, workspace.scoring.unknown_count, foreign_count)
        return 0

    cdef void compute_shares(self, ExplanationWorkspace workspace, size_t keyed_count) noexcept:
        """Write each word's terms of the means CMC_DF and DLM, weighted, to `shares`."""
        cdef ScoringWorkspace scoring = workspace.scoring
        cdef size_t i, rank, arc_count = 0
        cdef double share
        for i in range(workspace.word_count):
            workspace.shares[i] = 0
        for rank in range(keyed_count):
            arc_count += scoring.has_dlm_term[rank]
            prefetch(self.get_counts(scoring, rank))
        for rank in range(keyed_count):
            share = self.alpha * scoring.count_classes[rank].f / keyed_count
            if scoring.has_dlm_term[rank]:
                share += self.beta * scoring.dlm_terms[rank] / arc_count
            workspace.shares[workspace.word_indices[rank]] = share

    cdef inline const uint64_t* get_counts(self, ScoringWorkspace scoring, size_t rank) noexcept:
        """Return the count and the document frequency of a keyed word."""
        return &self.count_classes[scoring.count_classes[rank] - self.model.c.count_classes, 0]

    cdef Word create_word(
        self, ExplanationWorkspace workspace, size_t i, text, const LexiconC* lexicon, list keys
    ):
        """Return word `i`. Its key comes from `lexicon`, or from `keys` if that is NULL."""
        cdef size_t rank = workspace.ranks[i]
        cdef const uint64_t* counts
        cdef const double* terms = workspace.statistics + i * STATISTIC_COUNT
        cdef Word word = Word.__new__(Word)
        word.start, word.end = workspace.starts[i], workspace.ends[i]
        word.text = PyUnicode_Substring(text, word.start, word.end)
        word.share = workspace.shares[i]
        if self.word_features is not None:
            word.log_probability = compute_feature(&self.word_features.c.features[0], terms)
            word.fluency_share = (
                compute_feature(&self.word_features.c.features[1], terms) / workspace.token_count
            )
        if workspace.heads[i]:
            word.head = <Py_ssize_t>i + workspace.heads[i]
        if not workspace.words[i].key_hash:
            return word
        if lexicon:
            word.key = create_key(
                lexicon, &workspace.analysis.buffer, &workspace.words[i], word.text
            )
        else:
            word.key = keys[i]
        counts = self.get_counts(workspace.scoring, rank)
        word.count, word.df = counts[0], counts[1]
        if workspace.governors[rank]:
            word.governor = workspace.word_indices[rank + workspace.governors[rank]]
            word.pair_count = self.pair_counts[
                min(workspace.scoring.pair_ranks[rank], self.model.c.max_pair_rank)
            ]
            word.probability = exp(workspace.scoring.log_probabilities[rank])
        return word

    cdef object create_explanation(
        self, ExplanationWorkspace workspace, text, const LexiconC* lexicon, list keys
    ):
        cdef size_t i
        cdef list words = PyList_New(workspace.word_count)
        for i in range(workspace.word_count):
            word = self.create_word(workspace, i, text, lexicon, keys)
            Py_INCREF(word)
            PyList_SET_ITEM(words, i, word)
        cdef dict features = self.feature_template.copy()
        for i in range(self.features.c.count):
            features[self.feature_names[i]] = workspace.feature_values[i]
        explanation = object.__new__(self.explanation_type)
        PyObject_GenericSetAttr(explanation, "text", text)
        PyObject_GenericSetAttr(explanation, "words", words)
        PyObject_GenericSetAttr(explanation, "features", features)
        return explanation
