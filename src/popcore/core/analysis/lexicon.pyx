"""Morphological analysis of token spans: a form lookup, a suffix split, or word segmentation.

Each part of a segmented span is analysed again, exactly as if it had been typed between spaces.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.classifier cimport (
    CANDIDATE_COUNT,
    LinearClassifier,
    PackedFeatures,
    compute_logits,
    compute_logits_batch,
    get_allowed_candidates,
    masked_argmax,
)
from popcore.core.analysis.scanner cimport (
    AFTER_SPACE,
    FOREIGN_SCRIPT,
    LEADING_MASK,
    MAX_SPAN_LENGTH,
    STANDALONE,
    ScanBuffer,
    TokenSpan,
)
from popcore.core.analysis.segmenter cimport (
    MAX_SEARCH_LENGTH,
    MAX_SEGMENT_LENGTH,
    MODIFIER,
    SegmenterSettings,
    find_word_lengths,
    get_segment_state,
    read_settings,
)
from popcore.core.analysis.word_features cimport TAG_MASK, get_lemma_bits
from popcore.core.common.bits cimport select_bits, select_bits64, to_mask, to_mask64
from popcore.core.common.hash_table cimport HashTable, lookup_batch
from popcore.core.common.hashing cimport BASE, prefetch, update_rolling_hash

import numpy as np

from popcore.core.analysis.word_features import WORD_FEATURE_FIELDS


cdef enum:
    TILE = 256  # Spans that are looked up together.
    STOP_WORD_LENGTH = MAX_SPAN_LENGTH + 1
    MAX_SUFFIX = 7
    MIN_SEGMENT = 2  # Characters, in a version 1 file, whose segments have no costs.
    MAX_SEGMENT = MAX_SEGMENT_LENGTH
    MIN_SEARCH_LENGTH = 3
    # Flags of TokenSpan.is_unlisted, which `search_span` resets to 1.
    NEEDS_SEARCH = 2
    IS_EXTENDED = 4  # The span got letters from the previous span, so its entry is stale.

    # The positions of the fields of SUFFIX_FIELDS.
    SUFFIX_CANDIDATE_BITS = 16
    TAG_MATCH_SHIFT = 3
    RETAINED_LENGTH_SHIFT = 4
    WORD_CLASS_SHIFT = 7

    FREQUENCY_CLASS_BITS = 3  # In a value of LexiconC.keys.

MAX_CANDIDATES = CANDIDATE_COUNT
MAX_FORM_LENGTH = MAX_SPAN_LENGTH
MAX_SUFFIX_LENGTH = MAX_SUFFIX
# The classifier inputs, as widths from the lowest bit up. The candidates are a, b and c.
SUFFIX_FIELDS = {
    f"{candidate}.{name}": bits
    for candidate in "abc"
    for name, bits in {"known": 3, "usual": 1, "length": 3, "tag": 5, "role": 4}.items()
} | {"b.odds": 4, "c.odds": 4, "depth": 8, "choice": 18}
CONTEXT_FIELDS = {
    f"{side}.{name}": bits
    for side in ("previous", "next")
    for name, bits in WORD_FEATURE_FIELDS.items()
} | {"a": 9, "b": 9, "c": 9, "choice": 18, "marks": 4, "gap": 3}

# Powers of BASE. The last element stays 0, which makes the key hash of every stop word 0.
cdef uint64_t[STOP_WORD_LENGTH + 1] base_powers
base_powers[0] = 1
cdef int exponent
for exponent in range(MAX_SPAN_LENGTH):
    base_powers[exponent + 1] = base_powers[exponent] * BASE


cdef inline uint64_t hash_range(
    const ScanBuffer* buffer, size_t start, size_t length
) noexcept nogil:
    return buffer.prefix_hashes[start + length] - buffer.prefix_hashes[start] * base_powers[length]


cdef uint64_t hash_substring(const ScanBuffer* buffer, size_t start, size_t length) noexcept nogil:
    """Export `hash_range`, which stays inline here. `length` is at most MAX_SPAN_LENGTH."""
    return hash_range(buffer, start, length)


cdef inline uint64_t hash_key(const LemmaRule* rule, uint64_t retained_hash) noexcept nogil:
    """Return the hash of a key, given that of the prefix that `rule` retains."""
    return retained_hash * base_powers[rule.append_length] + rule.append_hash


cdef inline uint32_t get_key_length(const LemmaRule* rule, uint32_t span_length) noexcept nogil:
    return min(
        get_retained_length(rule, span_length) + rule.append_length, <uint32_t>KEY_LENGTH_MASK
    )


cdef inline int select_candidate(
    LexiconTask task,
    PackedFeatures features,
    uint32_t logits,
    TokenSpan span,
    const uint32_t* candidates,
    ExampleBuffer* examples,
) noexcept nogil:
    """Return the index of the best non-zero candidate, and log the input to `examples` if given."""
    cdef TrainingExample* example
    cdef int k
    if examples:
        example = &examples.examples[examples.count]
        examples.count += 1
        example.features, example.task = features, task
        example.start, example.length = span.start, span.length
        for k in range(CANDIDATE_COUNT):
            example.candidates[k] = candidates[k]
    return masked_argmax(logits, get_allowed_candidates(candidates))


cdef inline size_t hash_segments(
    const ScanBuffer* buffer, TokenSpan span, size_t offset, uint64_t* hashes
) noexcept nogil:
    """Hash each segment that starts at `offset` in `span`, shortest first. Return their count."""
    cdef size_t i, count = min(span.length - offset, <size_t>MAX_SEGMENT) - MIN_SEGMENT + 1
    for i in range(count):
        hashes[i] = hash_range(buffer, span.start + offset, MIN_SEGMENT + i)
    return count


cdef uint32_t find_last_segment(
    const LexiconC* lexicon, const ScanBuffer* buffer, TokenSpan span, uint64_t start_bits
) noexcept nogil:
    """Return the length of the last segment if frequent forms cover all of `span`, else 0.

    `start_bits` has a bit for each offset at which the second segment may start.
    """
    cdef uint64_t[MAX_SEGMENT] hashes
    cdef uint32_t[MAX_SEGMENT] positions
    cdef size_t offset, count, i
    for offset in range(MIN_SEGMENT, span.length - MIN_SEGMENT + 1):
        if not (start_bits >> offset) & 1:
            continue
        count = hash_segments(buffer, span, offset, hashes)
        lookup_batch(&lexicon.frequent_forms, hashes, count, positions)
        for i in range(count):
            if offset + MIN_SEGMENT + i < span.length:
                start_bits |= <uint64_t>(positions[i] == ANYWHERE) << (offset + MIN_SEGMENT + i)
            elif positions[i]:
                return span.length - offset
    return 0


cdef void segment_unspaced_tokens(
    const LexiconC* lexicon, ScanBuffer* buffer, const uint32_t* span_indices, size_t count
) noexcept nogil:
    """Mark as SPLIT those of up to TILE spans that are concatenations of frequent forms.

    This is the segmentation of version 1 files.
    """
    cdef uint64_t[TILE * MAX_SEGMENT] hashes
    cdef uint32_t[TILE * MAX_SEGMENT] positions
    cdef uint16_t[TILE + 1] offsets
    cdef uint64_t start_bits
    cdef size_t i, j
    cdef uint32_t last_length
    offsets[0] = 0
    for i in range(count):
        offsets[i + 1] = offsets[i] + hash_segments(
            buffer, buffer.spans[span_indices[i]], 0, &hashes[offsets[i]]
        )
    lookup_batch(&lexicon.frequent_forms, hashes, offsets[count], positions)
    for i in range(count):
        start_bits = 0
        for j in range(offsets[i], offsets[i + 1]):
            start_bits |= <uint64_t>(positions[j] == ANYWHERE) << (MIN_SEGMENT + j - offsets[i])
        if start_bits:
            last_length = find_last_segment(
                lexicon, buffer, buffer.spans[span_indices[i]], start_bits
            )
            if last_length:
                buffer.entries[span_indices[i]] = SPLIT | last_length


cdef void mark_unspaced_tokens(
    const LexiconC* lexicon,
    SegmenterSettings settings,
    ScanBuffer* buffer,
    const uint32_t* span_indices,
    size_t count,
) noexcept nogil:
    """Mark NEEDS_SEARCH those of up to TILE spans that are long or start with an inflected word.

    Most other spans are names and compound nouns, for which a search would only cost time.
    """
    cdef uint64_t[TILE * MAX_SEGMENT] hashes
    cdef uint32_t[TILE * MAX_SEGMENT] values
    cdef uint32_t[TILE * MAX_SEGMENT] owners
    cdef TokenSpan* span
    cdef size_t i, length, hash_count = 0
    for i in range(count):
        span = &buffer.spans[span_indices[i]]
        if span.length >= min(settings.min_long_length, <uint8_t>MAX_SEGMENT):
            span.is_unlisted = NEEDS_SEARCH
            continue
        for length in range(2, span.length):
            hashes[hash_count] = hash_range(buffer, span.start, length)
            owners[hash_count] = span_indices[i]
            hash_count += 1
    lookup_batch(&lexicon.frequent_forms, hashes, hash_count, values)
    for i in range(hash_count):
        if get_segment_state(values[i]) > MODIFIER:
            buffer.spans[owners[i]].is_unlisted = NEEDS_SEARCH


cdef void match_suffixes(
    const LexiconC* lexicon,
    const ScanBuffer* buffer,
    const TokenSpan* spans,
    size_t count,
    uint32_t* candidate_sets,
    uint8_t* suffix_lengths,
) noexcept nogil:
    """Find each span's longest known suffix. Each round extends all open matches by one letter."""
    cdef uint64_t[TILE] hashes
    cdef uint32_t[TILE] values
    cdef uint16_t[TILE] active
    cdef size_t i, j, length, active_count
    for i in range(count):
        active[i], candidate_sets[i], suffix_lengths[i] = i, 0, 0
    for length in range(1, MAX_SUFFIX + 1):
        if not count:
            break
        for j in range(count):
            i = active[j]
            hashes[j] = hash_range(buffer, spans[i].start + spans[i].length - length, length)
        lookup_batch(&lexicon.suffixes, hashes, count, values)
        active_count = 0
        for j in range(count):
            active[active_count] = i = active[j]
            candidate_sets[i] = select_bits(to_mask(values[j] != 0), values[j], candidate_sets[i])
            suffix_lengths[i] += values[j] != 0
            active_count += (values[j] != 0) & (spans[i].length > length)
        count = active_count


cdef inline uint64_t pack_candidate_fields(
    uint32_t fields, size_t k, uint32_t entry
) noexcept nogil:
    """Move `fields` to the bits of candidate `k` in SUFFIX_FIELDS; 0 if its `entry` is absent."""
    return (<uint64_t>fields << (SUFFIX_CANDIDATE_BITS * k)) & to_mask64(entry != 0)


cdef void analyse_oov_tokens(
    const LexiconC* lexicon,
    ScanBuffer* buffer,
    const uint32_t* span_indices,
    size_t count,
    ExampleBuffer* examples,
) noexcept nogil:
    """Write the entries of up to TILE out-of-vocabulary spans.

    The suffix proposes three lemma rules, and the classifier selects one by its key's frequency.
    """
    cdef TokenSpan[TILE] spans
    cdef uint32_t[TILE] candidate_sets, logits, unknown_indices
    cdef uint8_t[TILE] suffix_lengths
    cdef uint32_t[CANDIDATE_COUNT * TILE] candidates, key_values
    cdef uint64_t[CANDIDATE_COUNT * TILE] key_hashes
    cdef PackedFeatures[TILE] features
    cdef const CandidateSet* candidate_set
    cdef const LemmaRule* rule
    cdef size_t i, j, k, unknown_count = 0
    cdef uint32_t entry, retained_length, is_valid, fields, tag, tag_matches
    if not count:
        return
    cdef SegmenterSettings settings
    cdef bint has_costs = read_settings(&lexicon.frequent_forms, &settings)
    cdef size_t min_length = MIN_SEARCH_LENGTH if has_costs else 2 * MIN_SEGMENT
    for i in range(count):
        spans[i] = buffer.spans[span_indices[i]]
        buffer.spans[span_indices[i]].is_unlisted = True
    match_suffixes(lexicon, buffer, spans, count, candidate_sets, suffix_lengths)
    for i in range(count):
        prefetch(get_candidate_set(lexicon, candidate_sets[i]))

    for i in range(count):
        candidate_set = get_candidate_set(lexicon, candidate_sets[i])
        fields = (candidate_set.particle_or_prior & 0xFF) | (suffix_lengths[i] << 8)
        features[i] = PackedFeatures(
            <uint64_t>fields << (CANDIDATE_COUNT * SUFFIX_CANDIDATE_BITS), candidate_sets[i]
        )
        for k in range(CANDIDATE_COUNT):
            j, entry = CANDIDATE_COUNT * i + k, candidate_set.entries[k]
            rule = get_rule(lexicon, entry)
            retained_length = get_retained_length(rule, spans[i].length)
            key_hashes[j] = hash_key(rule, hash_range(buffer, spans[i].start, retained_length))
            # Neither a key nor the first word of a split may be empty.
            is_valid = (retained_length != 0) | ((rule.append_length != 0) & ((entry & SPLIT) == 0))
            candidates[j] = entry & to_mask(is_valid)
            fields = min(retained_length, 7u) << RETAINED_LENGTH_SHIFT
            fields |= (rule.feature_bits & WORD_CLASS_MASK) << WORD_CLASS_SHIFT
            features[i].low |= pack_candidate_fields(fields, k, candidates[j])
    lookup_batch(&lexicon.keys, key_hashes, CANDIDATE_COUNT * count, key_values)

    for i in range(count):
        for k in range(CANDIDATE_COUNT):
            j = CANDIDATE_COUNT * i + k
            tag = features[i].low >> (SUFFIX_CANDIDATE_BITS * k + WORD_CLASS_SHIFT)
            tag_matches = (((key_values[j] >> FREQUENCY_CLASS_BITS) ^ tag) & TAG_MASK) == 0
            fields = key_values[j] & ((1 << FREQUENCY_CLASS_BITS) - 1)
            fields |= tag_matches << TAG_MATCH_SHIFT
            features[i].low |= pack_candidate_fields(fields, k, candidates[j])
    compute_logits_batch(&lexicon.classifiers[<int>SUFFIX_SPLIT], features, count, logits)

    for i in range(count):
        j = CANDIDATE_COUNT * i
        j += select_candidate(
            SUFFIX_SPLIT, features[i], logits[i], spans[i], &candidates[j], examples
        )
        if has_costs and candidates[j] & SPLIT:
            # A suffix alone would split names, so the search decides. The entry is its fallback.
            buffer.spans[span_indices[i]].is_unlisted = NEEDS_SEARCH
            j = CANDIDATE_COUNT * i
            for k in range(j, j + CANDIDATE_COUNT):
                candidates[k] &= to_mask((candidates[k] & SPLIT) == 0)
            j += masked_argmax(logits[i], get_allowed_candidates(&candidates[j]))
        buffer.entries[span_indices[i]] = candidates[j] | get_lemma_bits(key_values[j])
        unknown_indices[unknown_count] = span_indices[i]
        unknown_count += (key_values[j] == 0) & (spans[i].length >= min_length)
    if has_costs:
        mark_unspaced_tokens(lexicon, settings, buffer, unknown_indices, unknown_count)
    elif unknown_count:
        segment_unspaced_tokens(lexicon, buffer, unknown_indices, unknown_count)


cdef void find_entries(
    const LexiconC* lexicon, ScanBuffer* buffer, size_t start, size_t end, ExampleBuffer* examples
) noexcept nogil:
    """Write the entries of the spans from index `start` up to `end`."""
    cdef uint64_t[TILE] hashes
    cdef uint32_t[TILE] oov_indices
    cdef const TokenSpan* spans
    cdef size_t i, tile_start = start, tile_size, oov_count = 0
    while tile_start < end:
        spans, tile_size = buffer.spans + tile_start, min(end - tile_start, <size_t>TILE)
        for i in range(tile_size):
            hashes[i] = hash_range(buffer, spans[i].start, spans[i].length)
        lookup_batch(&lexicon.forms, hashes, tile_size, &buffer.entries[tile_start])
        tile_start += tile_size
    for i in range(start, end):
        oov_indices[oov_count] = i
        oov_count += buffer.entries[i] == 0
        if oov_count == TILE:
            analyse_oov_tokens(lexicon, buffer, oov_indices, oov_count, examples)
            oov_count = 0
    analyse_oov_tokens(lexicon, buffer, oov_indices, oov_count, examples)


cdef inline bint has_variable_spacing(const LexiconC* lexicon) noexcept nogil:
    """If so, IS_UNATTESTED marks a word whose preceding space the search had to restore."""
    return lexicon.frequent_forms.slot_count > 1


cdef WordC* write_words(
    const LexiconC* lexicon, const ScanBuffer* buffer, size_t start, size_t end, WordC* words
) noexcept nogil:
    """Write the words of the spans from index `start` up to `end`, and return their end."""
    cdef TokenSpan span
    cdef const LemmaRule* rule
    cdef size_t i
    cdef uint32_t entry, default_entry
    cdef uint64_t retained_hash, ambiguous
    cdef WordC* part
    cdef uint8_t unlisted_flag = 0 if has_variable_spacing(lexicon) else IS_UNATTESTED
    for i in range(start, end):
        span, entry = buffer.spans[i], buffer.entries[i]
        if not span.length:
            part = words + 1
            words = write_words(lexicon, buffer, span.start, span.start + span.is_unlisted, words)
            while span.boundary_flags and part < words:
                part.spelling = IS_UNATTESTED
                part += 1
            continue
        ambiguous = to_mask64((entry & AMBIGUOUS) != 0)
        default_entry = get_default_entry(lexicon, entry)
        rule = get_rule(lexicon, default_entry)
        retained_hash = hash_range(buffer, span.start, get_retained_length(rule, span.length))
        words[0] = WordC(
            key_hash=select_bits64(ambiguous, retained_hash, hash_key(rule, retained_hash)),
            entry=entry,
            feature_bits=get_feature_bits(lexicon, default_entry),
            particle_bits=0,
            start=span.start,
            end=span.start + span.length,
            length=span.length,
            spelling=unlisted_flag * span.is_unlisted,
            boundary_flags=apply_abbreviation(rule, span.boundary_flags),
        )
        words += 1
    return words


cdef size_t split_span(
    TokenSpan* spans, size_t index, size_t count, const uint8_t* lengths, size_t part_count
) noexcept nogil:
    """Append the parts of `spans[index]` to `count` spans, and return the new count.

    `lengths` has those of the parts, last first. The span itself gets length 0, the index of its
    first part as `start`, and `part_count` as `is_unlisted`.
    """
    cdef TokenSpan span = spans[index]
    cdef size_t i, start = span.start
    for i in range(part_count):
        spans[count + i] = TokenSpan(start, lengths[part_count - 1 - i], False, AFTER_SPACE)
        start += spans[count + i].length
    spans[count].boundary_flags = span.boundary_flags & LEADING_MASK
    spans[count + part_count - 1].boundary_flags |= span.boundary_flags & ~LEADING_MASK
    spans[index] = TokenSpan(count, 0, part_count, 0)
    return count + part_count


cdef inline bint is_continued(const ScanBuffer* buffer, size_t index) noexcept nogil:
    """Return whether the scanner ended span `index` within a run of letters, at the limit."""
    cdef size_t end = buffer.spans[index].start + buffer.spans[index].length
    return (
        index + 1 < buffer.span_count
        and buffer.spans[index + 1].start == end
        and not (buffer.char_flags[end - 1] ^ buffer.char_flags[end]) & STANDALONE
    )


cdef size_t search_span(
    const LexiconC* lexicon, ScanBuffer* buffer, size_t index, size_t count
) noexcept nogil:
    """Split span `index` along its best path, if that has several words. Return the span count.

    The last word before the scanner's limit may be incomplete, so it moves to the next span.
    """
    cdef uint8_t[MAX_SEARCH_LENGTH] lengths
    cdef SegmenterSettings settings
    cdef TokenSpan* span = &buffer.spans[index]
    cdef bint is_extended = span.is_unlisted & IS_EXTENDED
    read_settings(&lexicon.frequent_forms, &settings)
    cdef size_t part_count = find_word_lengths(
        &lexicon.frequent_forms, settings, buffer, span.start, span.length, lengths
    )
    span.is_unlisted = True
    if part_count == 1 and not is_extended:
        return count
    if (
        part_count > 2
        and lengths[0] <= MAX_SEARCH_LENGTH - MAX_SPAN_LENGTH
        and is_continued(buffer, index)
    ):
        span[1] = TokenSpan(
            span[1].start - lengths[0],
            span[1].length + lengths[0],
            NEEDS_SEARCH | IS_EXTENDED,
            span[1].boundary_flags | AFTER_SPACE,
        )
        return split_span(buffer.spans, index, count, &lengths[1], part_count - 1)
    return split_span(buffer.spans, index, count, lengths, part_count)


cdef WordC* lookup_words(
    const LexiconC* lexicon, ScanBuffer* buffer, WordC* words, ExampleBuffer* examples
) noexcept nogil:
    """Write the context-free analysis of all spans in `buffer` to `words`, and return their end.

    The parts of a split span are appended to the spans, and looked up together in the next round.
    """
    cdef TokenSpan* spans = buffer.spans
    cdef uint8_t[2] lengths
    cdef size_t i, round_start = 0, round_end, count = buffer.span_count
    cdef uint32_t entry, last_length
    while round_start < count:
        round_end = count
        find_entries(lexicon, buffer, round_start, round_end, examples)
        for i in range(round_start, round_end):
            if spans[i].is_unlisted & NEEDS_SEARCH:
                count = search_span(lexicon, buffer, i, count)
                spans[i].boundary_flags |= not spans[i].length  # Marks a split by the search.
            entry = buffer.entries[i]
            prefetch(get_candidate_set(lexicon, entry & to_mask((entry & AMBIGUOUS) != 0)))
            last_length = entry & INDEX_MASK
            if entry & SPLIT and 0 < last_length < spans[i].length:
                lengths[0], lengths[1] = last_length, spans[i].length - last_length
                count = split_span(spans, i, count, lengths, 2)
        round_start = round_end
    return write_words(lexicon, buffer, 0, buffer.span_count, words)


cdef uint64_t get_default_key(const LexiconC* lexicon, const WordC* word) noexcept nogil:
    """Return the key hash of the most frequent analysis of `word`."""
    if not word.entry & AMBIGUOUS:
        return word.key_hash
    return hash_key(get_rule(lexicon, get_default_entry(lexicon, word.entry)), word.key_hash)


cdef void hash_suffixes(
    const LexiconC* lexicon, const ScanBuffer* buffer, WordC* words, size_t count
) noexcept nogil:
    """Complete each word's `spelling`, and add the hash that tells "runs" from "run"."""
    cdef const LemmaRule* rule
    cdef uint32_t stem_length, is_inflected_lemma
    cdef size_t i
    for i in range(count):
        rule = get_rule(lexicon, get_default_entry(lexicon, words[i].entry))
        stem_length = get_retained_length(rule, words[i].length)
        stem_length *= rule.append_length != STOP_WORD_LENGTH
        words[i].boundary_flags |= pack_suffix_hash(
            hash_range(buffer, words[i].start + stem_length, words[i].length - stem_length)
        )
        is_inflected_lemma = (stem_length < words[i].length) & (get_lemma_bits(words[i].entry) != 0)
        words[i].spelling = (
            (words[i].spelling & to_mask(is_inflected_lemma | has_variable_spacing(lexicon)))
            | (IS_FOREIGN * ((words[i].boundary_flags & FOREIGN_SCRIPT) != 0))
            | get_key_length(rule, words[i].length)
        )


cdef int classify_in_context(
    const LexiconC* lexicon,
    LexiconTask task,
    const WordC* word,
    const uint32_t* candidates,
    uint32_t previous_bits,
    uint32_t next_bits,
    ExampleBuffer* examples,
) noexcept nogil:
    """Select one of `candidates`, given the feature bits of the neighbours of `word`."""
    cdef PackedFeatures features = pack_context_features(
        lexicon, word, candidates, previous_bits | (<uint64_t>next_bits << 32)
    )
    cdef uint32_t logits = compute_logits(&lexicon.classifiers[<int>task], features)
    return select_candidate(
        task, features, logits, TokenSpan(word.start, word.length, False, 0), candidates, examples
    )


cdef bint is_particle_in_context(
    const LexiconC* lexicon, const WordC* word, uint32_t previous_bits, ExampleBuffer* examples
) noexcept nogil:
    """Decide whether a form that can be a particle or a word is a particle here."""
    cdef const CandidateSet* candidate_set = get_candidate_set(lexicon, word.entry)
    cdef uint32_t[CANDIDATE_COUNT] candidates = [
        candidate_set.entries[0], candidate_set.particle_or_prior, 0
    ]
    return classify_in_context(
        lexicon, PARTICLE_ATTACHMENT, word, candidates, previous_bits, 0, examples
    )


cdef void disambiguate_word(
    const LexiconC* lexicon,
    WordC* word,
    uint32_t previous_bits,
    uint32_t next_bits,
    ExampleBuffer* examples,
) noexcept nogil:
    """Replace the AMBIGUOUS entry of `word` with the candidate that fits its neighbours."""
    cdef const uint32_t* candidates = &get_candidate_set(lexicon, word.entry).entries[0]
    cdef int k = 0
    if candidates[1]:
        k = classify_in_context(
            lexicon, DISAMBIGUATION, word, candidates, previous_bits, next_bits, examples
        )
    apply_candidate(lexicon, word, k)


cdef void apply_candidate(const LexiconC* lexicon, WordC* word, int k) noexcept nogil:
    """Give the AMBIGUOUS `word` the analysis of its candidate `k`."""
    word.entry = get_candidate_set(lexicon, word.entry).entries[k]
    word.feature_bits = get_feature_bits(lexicon, word.entry)
    cdef const LemmaRule* rule = get_rule(lexicon, word.entry)
    word.key_hash = hash_key(rule, word.key_hash)
    word.spelling = (word.spelling & ~KEY_LENGTH_MASK) | get_key_length(rule, word.length)


cdef compile_rules(const uint32_t[:, ::1] rules, const uint32_t[::1] append_characters):
    """Return the bytes of a LemmaRule for each stored row of `rules`."""
    cdef uint8_t[::1] memory = np.empty(len(rules) * sizeof(LemmaRule), np.uint8)
    cdef Py_ssize_t i, j, start, length
    cdef uint64_t append_hash
    for i in range(rules.shape[0]):
        start, length = rules[i, 2], rules[i, 3]
        if length > MAX_SPAN_LENGTH or start + length > append_characters.shape[0]:
            raise ValueError(f"rule {i} appends {length} characters from {start}: out of range")
        append_hash = 0
        for j in range(start, start + length):
            append_hash = update_rolling_hash(append_hash, append_characters[j])
        if not rules[i, 4] & HAS_KEY:
            append_hash, length = 0, STOP_WORD_LENGTH
        (<LemmaRule*>&memory[0])[i] = LemmaRule(
            append_hash, rules[i, 0], rules[i, 1], length, (rules[i, 4] & IS_ABBREVIATION) != 0
        )
    return memory


cdef class Lexicon:
    """A lexicon over borrowed arrays.

    `rules` has rows of (feature bits, strip length, append start, append length, RuleFlag bits).
    `append_characters` holds code points. `classifiers` has one item for each LexiconTask.
    """

    def __cinit__(
        self,
        *,
        HashTable forms not None,
        HashTable suffixes not None,
        HashTable keys not None,
        HashTable frequent_forms not None,
        const uint32_t[:, ::1] rules not None,
        const uint32_t[::1] append_characters not None,
        const uint32_t[:, ::1] candidate_sets not None,
        tuple classifiers not None,
    ):
        if not len(rules) or rules.shape[1] != 5:
            raise ValueError(f"rules must have shape (1 or more, 5), got {np.shape(rules)}")
        if not len(candidate_sets) or candidate_sets.shape[1] != CANDIDATE_COUNT + 1:
            raise ValueError(
                f"candidate_sets must have shape (1 or more, 4), got {np.shape(candidate_sets)}"
            )
        if len(classifiers) != TASK_COUNT:
            raise ValueError(f"classifiers must have {TASK_COUNT} items, got {len(classifiers)}")
        if not len(append_characters) or np.max(append_characters) > 0x10FFFF:
            raise ValueError("append_characters must hold one or more valid code points")
        cdef uint8_t[::1] compiled_rules = compile_rules(rules, append_characters)
        cdef uint32_t[::1] append_starts = np.array(rules[:, 2])
        self.owners = (
            (forms, suffixes, keys, frequent_forms, classifiers),
            (compiled_rules, append_characters, append_starts, candidate_sets),
        )
        self.c.forms = forms.c
        self.c.suffixes = suffixes.c
        self.c.keys = keys.c
        self.c.frequent_forms = frequent_forms.c
        self.c.rules = <const LemmaRule*>&compiled_rules[0]
        self.c.max_rule_index = len(rules) - 1
        self.c.append_characters = &append_characters[0]
        self.c.append_starts = &append_starts[0]
        self.c.candidate_sets = <const CandidateSet*>&candidate_sets[0, 0]
        self.c.max_candidate_set_index = len(candidate_sets) - 1
        cdef int task
        for task in range(TASK_COUNT):
            self.c.classifiers[task] = (<LinearClassifier?>classifiers[task]).c
