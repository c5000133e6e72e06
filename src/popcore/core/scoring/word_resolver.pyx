"""Turns the records of a block's tokens into words: attaches particles, and disambiguates.

Each record keeps its latest decision, with the context that it was made in. The decisions start as
predictions, made in vectors from each neighbour's most frequent analysis. One sequential pass then
decides again only where the true context differs. A text with a base copies that one's words,
except next to an edit.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport AnalysisConfig, attach_particle, resolve_word
from popcore.core.analysis.batch_parser cimport TextLinks
from popcore.core.analysis.classifier cimport (
    COLUMN_LENGTH,
    FeatureColumns,
    compute_column_logits,
    get_allowed_candidates,
    masked_argmax,
    set_features,
)
from popcore.core.analysis.lexicon cimport (
    AMBIGUOUS,
    DISAMBIGUATION,
    IS_CLITIC,
    IS_FOREIGN,
    LexiconC,
    WordC,
    apply_candidate,
    disambiguate_word,
    get_candidate_set,
    get_default_key,
    pack_context_features,
)
from popcore.core.analysis.parser cimport get_sentence_end_mask
from popcore.core.analysis.scanner cimport STARTS_LINE
from popcore.core.analysis.word_features cimport pack_boundary_flags
from popcore.core.common.affixes cimport count_common_prefix, count_common_suffix
from popcore.core.common.bits cimport to_mask64
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTableC, finish_lookup, start_lookup
from popcore.core.common.hashing cimport prefetch
from popcore.core.common.memory cimport arena_allocate
from popcore.core.scoring.symbols cimport combine_morph_features, is_keyed
from popcore.core.scoring.token_splitter cimport TokenSplitter
from popcore.core.scoring.token_table cimport (
    HAS_KEY,
    HAS_NEXT_WORD,
    IS_WORDLESS,
    TokenTable,
    WordRecord,
    get_next_flags,
    to_word,
)


cdef enum:
    COPY_WIDTH = 8  # Words.
    NO_CONTEXT = 0xFFFF  # No word has these leading flags.


cdef struct Decision:
    # The analysis of a record, which for an AMBIGUOUS one holds in this context only.
    uint64_t neighbour_bits
    uint32_t feature_bits
    uint32_t key_id
    uint16_t leading_flags
    uint8_t spelling
    uint8_t is_keyed


cdef struct ResolverInput:
    const AnalysisConfig* config
    const HashTableC* keys
    const WordRecord* records
    Decision* decisions


cdef inline uint64_t pack_neighbours(
    uint32_t previous_bits, uint32_t next_bits, uint32_t boundary_bits
) noexcept nogil:
    return previous_bits | (<uint64_t>(next_bits & ~get_sentence_end_mask(boundary_bits)) << 32)


cdef inline void store_analysis(
    const ResolverInput* block, const WordRecord* record, const WordC* word, Decision* decision
) noexcept nogil:
    """Copy the analysis of the disambiguated `word` to `decision`."""
    cdef WordC default_word = to_word(record, 0)
    decision.feature_bits, decision.spelling = word.feature_bits, word.spelling
    decision.is_keyed, decision.key_id = word.key_hash != 0, record.key_id
    if word.key_hash != get_default_key(block.config.lexicon, &default_word):
        decision.key_id = finish_lookup(start_lookup(block.keys, word.key_hash)) * decision.is_keyed


cdef size_t initialize_decisions(
    const ResolverInput* block, size_t count, uint32_t* ambiguous_indices
) noexcept nogil:
    """Start each record at its most frequent analysis. List the AMBIGUOUS ones, and count them."""
    cdef const WordRecord* record
    cdef Decision* decision
    cdef size_t i, ambiguous_count = 0
    for i in range(count):
        record, decision = &block.records[i], &block.decisions[i]
        decision.neighbour_bits, decision.leading_flags = 0, NO_CONTEXT
        decision.feature_bits, decision.key_id = record.feature_bits, record.key_id
        decision.spelling, decision.is_keyed = record.spelling, (record.header & HAS_KEY) != 0
        ambiguous_indices[ambiguous_count] = i
        ambiguous_count += (record.entry & AMBIGUOUS) != 0
    return ambiguous_count


cdef inline uint16_t predict_leading_flags(const WordRecord* records, size_t i) noexcept nogil:
    return get_next_flags(&records[i - 1]) if i else STARTS_LINE


cdef void predict_decisions(
    const ResolverInput* block, const uint32_t* indices, size_t count
) noexcept nogil:
    """Classify up to COLUMN_LENGTH records, taking the adjacent records for their neighbours."""
    cdef const LexiconC* lexicon = block.config.lexicon
    cdef const WordRecord* records = block.records
    cdef FeatureColumns columns
    cdef uint32_t[COLUMN_LENGTH] logits
    cdef uint8_t[COLUMN_LENGTH] allowed, changed, choices
    cdef const uint32_t* candidates
    cdef Decision* decision
    cdef WordC word
    cdef uint32_t previous_bits
    cdef size_t i, k, changed_count = 0
    for k in range(count):
        i = indices[k]
        decision, previous_bits = &block.decisions[i], 0
        if i:
            previous_bits = block.decisions[i - 1].feature_bits | pack_boundary_flags(
                records[i - 1].boundary_flags | predict_leading_flags(records, i - 1)
            )
            previous_bits &= ~get_sentence_end_mask(previous_bits)
        decision.leading_flags = predict_leading_flags(records, i)
        word = to_word(&records[i], decision.leading_flags)
        decision.neighbour_bits = pack_neighbours(
            previous_bits, records[i + 1].feature_bits, pack_boundary_flags(word.boundary_flags)
        )
        candidates = &get_candidate_set(lexicon, word.entry).entries[0]
        allowed[k] = get_allowed_candidates(candidates)
        set_features(
            &columns, k, pack_context_features(lexicon, &word, candidates, decision.neighbour_bits)
        )
    compute_column_logits(&lexicon.classifiers[<int>DISAMBIGUATION], &columns, count, logits)
    for k in range(count):
        choices[k], changed[changed_count] = masked_argmax(logits[k], allowed[k]), k
        changed_count += choices[k] != 0
    for k in range(changed_count):
        i = indices[changed[k]]
        word = to_word(&records[i], 0)
        apply_candidate(lexicon, &word, choices[changed[k]])
        store_analysis(block, &records[i], &word, &block.decisions[i])


cdef void update_decision(
    const ResolverInput* block, size_t i, uint64_t neighbour_bits, uint16_t leading_flags
) noexcept nogil:
    cdef WordC word = to_word(&block.records[i], leading_flags)
    disambiguate_word(
        block.config.lexicon, &word, <uint32_t>neighbour_bits, neighbour_bits >> 32, NULL
    )
    block.decisions[i].neighbour_bits = neighbour_bits
    block.decisions[i].leading_flags = leading_flags
    store_analysis(block, &block.records[i], &word, &block.decisions[i])


cdef size_t resolve_host(
    const ResolverInput* block,
    const uint32_t* record_ids,
    uint32_t previous_bits,
    uint16_t* flags,
    Decision* decision,
) noexcept nogil:
    """Resolve a word that a clitic follows. Return how many particles attach to it.

    `flags` holds its leading flags, and gets all its boundary flags.
    """
    cdef const WordRecord* record = &block.records[record_ids[0]]
    cdef WordC word, host = to_word(record, flags[0])
    cdef size_t count = 0
    while True:  # The next text's first word, or a zeroed record, attaches to nothing.
        word = to_word(
            &block.records[record_ids[count + 1]],
            get_next_flags(&block.records[record_ids[count]]),
        )
        if not attach_particle(block.config, &host, &word):
            break
        count += 1
    resolve_word(block.config, &host, previous_bits, word.feature_bits)
    store_analysis(block, record, &host, decision)
    flags[0] = host.boundary_flags
    return count


cdef size_t list_record_ids(
    TokenSplitter splitter,
    TokenTable table,
    size_t text_count,
    uint32_t* record_ids,
    uint32_t* offsets,
) noexcept nogil:
    """Write the record of each word of each text, and the texts' offsets. Return the count."""
    cdef const WordRecord* records = table.records
    cdef const uint32_t* token_ids = splitter.token_ids
    cdef size_t text, i = 0, end, count = 0
    cdef uint32_t record_id
    offsets[0] = 0
    for text in range(text_count):
        end = splitter.layouts[text].token_end
        while i < end:
            record_ids[count] = record_id = token_ids[i]
            count += 1
            i += 1
            if records[record_id].header & (HAS_NEXT_WORD | IS_WORDLESS):
                if records[record_id].header & IS_WORDLESS:
                    count -= 1
                    continue
                record_id = table.second_words[record_id]
                while True:
                    record_ids[count] = record_id
                    count += 1
                    if not records[record_id].header & HAS_NEXT_WORD:
                        break
                    record_id += 1
        offsets[text + 1] = count
    record_ids[count] = table.record_count
    return count


cdef struct WordCursor:
    size_t record  # An index in `record_ids`.
    size_t word
    size_t rank


cdef inline void resolve_range(
    const ResolverInput* block,
    const uint32_t* record_ids,
    size_t text_start,
    size_t stop,
    size_t text_end,
    const WordColumns* words,
    WordCursor* cursor,
) noexcept nogil:
    """Append the words of a text's records up to `stop`, and any particles that attach to them."""
    cdef const WordRecord* records = block.records
    cdef const WordRecord* record
    cdef const WordRecord* next_record = &records[record_ids[cursor.record]]
    cdef const Decision* decision
    cdef Decision host_decision
    cdef uint64_t neighbour_bits, difference
    cdef uint32_t bits, previous_bits = 0
    cdef uint16_t flags, host_flags, leading_flags = STARTS_LINE
    cdef size_t i = cursor.record, count = cursor.word, rank = cursor.rank
    if i > text_start:
        bits = words.feature_bits[count - 1]
        previous_bits = bits & ~get_sentence_end_mask(bits)
        leading_flags = get_next_flags(&records[record_ids[i - 1]])
    while i < stop:
        record, next_record = next_record, &records[record_ids[i + 1]]
        decision, flags = &block.decisions[record_ids[i]], record.boundary_flags | leading_flags
        if next_record.entry & IS_CLITIC and i + 1 < text_end:
            host_flags = leading_flags
            i += resolve_host(block, record_ids + i, previous_bits, &host_flags, &host_decision)
            record, next_record = &records[record_ids[i]], &records[record_ids[i + 1]]
            decision, flags = &host_decision, host_flags
        else:
            neighbour_bits = pack_neighbours(
                previous_bits, next_record.feature_bits, pack_boundary_flags(flags)
            )
            difference = neighbour_bits ^ decision.neighbour_bits
            difference |= leading_flags ^ decision.leading_flags
            if difference & to_mask64((record.entry & AMBIGUOUS) != 0):
                update_decision(block, record_ids[i], neighbour_bits, leading_flags)
        words.feature_bits[count] = bits = decision.feature_bits | pack_boundary_flags(flags)
        words.morph_features[count] = combine_morph_features(bits, flags, decision.is_keyed)
        words.ranks[count], words.key_ids[rank] = rank, decision.key_id
        rank += decision.is_keyed
        previous_bits, leading_flags = bits & ~get_sentence_end_mask(bits), get_next_flags(record)
        words.spellings[count] = decision.spelling
        count += 1
        i += 1
    words.ranks[count] = rank
    cursor[0] = WordCursor(i, count, rank)


cdef inline void copy_words(
    const WordColumns* words, size_t source, size_t count, WordCursor* cursor
) noexcept nogil:
    """Append `count` earlier words, each of one record. Overwrites up to COPY_WIDTH after them."""
    cdef size_t k, offset = 0, target = cursor.word, source_rank = words.ranks[source]
    cdef uint32_t shift = cursor.rank - source_rank, end_rank = words.ranks[source + count] + shift
    cdef uint32_t[COPY_WIDTH] ranks
    while offset < count:
        copy_block(words.feature_bits + offset, source, target, 4)
        copy_block(words.morph_features + offset, source, target, 4)
        copy_block(words.spellings + offset, source, target, 1)
        copy_block(words.key_ids + offset, source_rank, cursor.rank, 4)
        memcpy(ranks, words.ranks + source + offset, sizeof(ranks))
        for k in range(COPY_WIDTH):
            words.ranks[target + offset + k] = ranks[k] + shift
        offset += COPY_WIDTH
    words.ranks[target + count] = end_rank
    cursor[0] = WordCursor(cursor.record + count, target + count, end_rank)


cdef inline void copy_block(void* array, size_t source, size_t target, size_t size) noexcept nogil:
    cdef char[4 * COPY_WIDTH] block
    memcpy(block, <char*>array + source * size, COPY_WIDTH * size)
    memcpy(<char*>array + target * size, block, COPY_WIDTH * size)


cdef void write_words(
    const ResolverInput* block,
    const uint32_t* record_ids,
    const uint32_t* offsets,
    const TextLinks* links,
    size_t text_count,
    WordColumns words,
) noexcept nogil:
    """Resolve each text. It copies its base's words wherever their context is the same."""
    cdef WordCursor cursor = WordCursor(0, 0, 0)
    cdef size_t text, base, start, end, base_size, limit, prefix, suffix, stop, source
    words.offsets[0] = words.ranks[0] = 0
    for text in range(text_count):
        start, end, base = offsets[text], offsets[text + 1], links[text].base
        base_size, stop = offsets[base + 1] - offsets[base], end
        if base != text and base_size == <size_t>(words.offsets[base + 1] - words.offsets[base]):
            limit = 4 * min(end - start, base_size)
            prefix = count_common_prefix(record_ids + start, record_ids + offsets[base], limit) // 4
            suffix = count_common_suffix(
                record_ids + end, record_ids + offsets[base + 1], limit
            ) // 4
            copy_words(&words, words.offsets[base], prefix - (prefix != 0), &cursor)
            stop = min(max(end - suffix, cursor.record) + 1, end)
        while cursor.record < end:
            resolve_range(block, record_ids, start, stop, end, &words, &cursor)
            source, stop = words.offsets[base + 1] - (end - cursor.record), cursor.record + 1
            if cursor.record < end and (
                words.feature_bits[cursor.word - 1] == words.feature_bits[source - 1]
            ):
                copy_words(&words, source, end - cursor.record, &cursor)
        words.offsets[text + 1] = cursor.word
    words.feature_bits[cursor.word] = 0


cdef size_t count_foreign_words(const WordColumns* words, size_t word_count) noexcept nogil:
    cdef uint32_t count = 0
    cdef size_t i
    for i in range(word_count):
        count += is_keyed(words.morph_features[i]) & ((words.spellings[i] & IS_FOREIGN) != 0)
    return count


cdef size_t count_max_words(
    TokenSplitter splitter, TokenTable table, size_t text_count
) noexcept nogil:
    """Return an upper bound on the words of a block. A text has each record at most twice."""
    cdef size_t i, count = splitter.id_count
    cdef size_t later_count = table.record_count - splitter.token_count
    if not splitter.has_bases or later_count * text_count <= count:
        return count + later_count * (2 * text_count if splitter.has_bases else 1)
    cdef uint32_t record_id
    for i in range(splitter.id_count):
        record_id = splitter.token_ids[i]
        if table.records[record_id].header & HAS_NEXT_WORD:
            record_id = table.second_words[record_id]
            count += 1
            while table.records[record_id].header & HAS_NEXT_WORD:
                record_id, count = record_id + 1, count + 1
    return count


@cython.final
cdef class WordResolver:
    """Owns the memory of `words`, which each call of `resolve_block` replaces."""

    def __cinit__(self):
        self.arena = ByteBuffer()

    cdef int resolve_block(
        self, TokenSplitter splitter, TokenTable table, size_t text_count
    ) except -1 nogil:
        cdef size_t i, record_count = table.record_count + 1, offset_bytes = 8 * (text_count + 1)
        cdef size_t size = 4 * (count_max_words(splitter, table, text_count) + 2 + COPY_WIDTH)
        cdef char* cursor = <char*>self.arena.reserve(
            record_count * (sizeof(Decision) + 4) + 3 * offset_bytes + 9 * size
        )
        cdef WordColumns* words = &self.words
        cdef ResolverInput block = ResolverInput(
            &table.kernel.config, table.keys, table.records, NULL
        )
        block.decisions = <Decision*>arena_allocate(&cursor, record_count * sizeof(Decision))
        words.offsets = <int64_t*>arena_allocate(&cursor, offset_bytes)
        words.keyed_offsets = <int64_t*>arena_allocate(&cursor, offset_bytes)
        cdef uint32_t* offsets = <uint32_t*>arena_allocate(&cursor, offset_bytes)
        cdef uint32_t* indices = <uint32_t*>arena_allocate(&cursor, 4 * record_count)
        cdef uint32_t* record_ids = <uint32_t*>arena_allocate(&cursor, size)
        words.feature_bits = <uint32_t*>arena_allocate(&cursor, size)
        words.morph_features = <uint32_t*>arena_allocate(&cursor, size)
        words.ranks = <uint32_t*>arena_allocate(&cursor, size)
        words.key_ids = <uint32_t*>arena_allocate(&cursor, size)
        words.heads = <int32_t*>arena_allocate(&cursor, size)
        words.scratch_heads = <int32_t*>arena_allocate(&cursor, size)
        words.governors = <int32_t*>arena_allocate(&cursor, size)
        words.spellings = <uint8_t*>cursor

        cdef size_t count = initialize_decisions(&block, table.record_count, indices)
        for i in range(count):
            prefetch(get_candidate_set(block.config.lexicon, table.records[indices[i]].entry))
        i = 0
        while i < count:
            predict_decisions(&block, indices + i, min(count - i, <size_t>COLUMN_LENGTH))
            i += COLUMN_LENGTH
        list_record_ids(splitter, table, text_count, record_ids, offsets)
        write_words(&block, record_ids, offsets, splitter.links, text_count, words[0])
        words.foreign_count = count_foreign_words(words, words.offsets[text_count])
        return 0
