"""The scanner: one pass from a str to hashed token spans with their boundary flags."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.text_view cimport TextView
from popcore.core.common.hashing cimport update_rolling_hash

import numpy as np

LEADING_FLAGS = LEADING_MASK


cdef enum:
    CODE_POINT_COUNT = 0x110000
    SLOW_PATH_FLAGS = STANDALONE | COMBINING | NFC_MAYBE | INVISIBLE | WORD_INFIX


cdef inline uint32_t get_char_flags(
    const CharClassTableC* char_table, const code_unit* text, size_t length, size_t i
) noexcept nogil:
    return char_table.classes[char_table.class_ids[text[i]]].flags if i < length else 0


cdef inline bint is_thousands_separator(
    const CharClassTableC* char_table, const code_unit* text, size_t length, size_t i
) noexcept nogil:
    cdef size_t digit_count = 0
    while digit_count < 4 and get_char_flags(char_table, text, length, i + 1 + digit_count) & DIGIT:
        digit_count += 1
    return digit_count == 3


cdef ScanStatus scan_characters(
    const CharClassTableC* char_table,
    const code_unit* text,
    size_t length,
    ScanBuffer* buffer,
    size_t* edge_count,
) noexcept nogil:
    """Append `text` to `buffer`, and write the starts and ends of its spans to `buffer.edges`.

    Only rare characters branch: a misprediction at the end of each word would double the time.
    """
    cdef uint64_t* prefix_hashes = buffer.prefix_hashes
    cdef uint16_t* char_flags = buffer.char_flags
    cdef uint32_t* edges = buffer.edges
    cdef const uint8_t* class_ids = char_table.class_ids
    cdef size_t i, position = buffer.length, count = 0, combining_count = 0, combining_end = 0
    cdef uint64_t prefix_hash = prefix_hashes[position]
    cdef uint32_t flags, next_flags, previous_flags = 0, slow_path_flags = 0
    cdef uint32_t slow_path_mask = SLOW_PATH_FLAGS
    cdef const CharClass* char_class
    for i in range(length):
        char_class = &char_table.classes[class_ids[text[i]]]
        flags = char_class.flags
        if flags & slow_path_mask:
            slow_path_flags |= flags
            if flags & COMBINING:
                combining_count = combining_count + 1 if i == combining_end else 1
                combining_end = i + 1
                if combining_count > MAX_COMBINING:
                    return TOO_MANY_COMBINING
                flags |= previous_flags & (LETTER | FOREIGN)
            elif flags & (NUMERIC_INFIX | WORD_INFIX):
                next_flags = get_char_flags(char_table, text, length, i + 1)
                if flags & NUMERIC_INFIX and previous_flags & next_flags & DIGIT:
                    flags = LETTER
                    if char_class.flags & COMMA:
                        if is_thousands_separator(char_table, text, length, i):
                            flags = INVISIBLE
                elif flags & WORD_INFIX and previous_flags & next_flags & LETTER:
                    if not (previous_flags | next_flags) & STANDALONE:
                        flags = LETTER
            if flags & INVISIBLE:
                buffer.dropped_positions[buffer.dropped_count] = position
                buffer.dropped_count += 1
                continue
            if flags & previous_flags & LETTER and (flags ^ previous_flags) & STANDALONE:
                edges[count] = edges[count + 1] = position
                count += 2
        slow_path_mask = char_class.slow_path_mask
        edges[count] = position
        count += (flags ^ previous_flags) & LETTER
        char_flags[position] = previous_flags = flags
        prefix_hash = update_rolling_hash(prefix_hash, text[i] + char_class.lowercase_offset)
        position += 1
        prefix_hashes[position] = prefix_hash
    edges[count] = position
    edge_count[0] = count + (previous_flags & LETTER)
    prefix_hashes[position + 1] = prefix_hash
    buffer.length = position + 1
    return MAY_NOT_BE_NFC if slow_path_flags & NFC_MAYBE else SCANNED


cdef uint16_t scan_separator(
    const uint16_t* char_flags, size_t start, size_t end, TokenSpan* previous_span
) noexcept nogil:
    """Set the trailing flags of `previous_span`, and return the leading flags of the next span."""
    cdef SeparatorState separator = SeparatorState(0, 0, 0, 0, 0)
    cdef size_t i
    for i in range(start, end):
        update_separator(&separator, char_flags[i])
    # A text's last separator contains NEWLINE or SPACE, so no character after the text is read.
    cdef uint16_t next_flags = 0 if separator.char_flags & (NEWLINE | SPACE) else char_flags[end]
    previous_span.boundary_flags |= get_trailing_flags(
        &separator, char_flags[start - 1], previous_span.length == 1, next_flags
    )
    return get_leading_flags(&separator)


cdef void append_spans(ScanBuffer* buffer, size_t edge_count) noexcept nogil:
    cdef uint32_t* edges = buffer.edges
    cdef TokenSpan* span = buffer.spans + buffer.span_count
    cdef uint16_t flags = STARTS_LINE
    cdef size_t i, start, end
    edges[edge_count] = buffer.length
    for i in range(0, edge_count, 2):
        start, end = edges[i], edges[i + 1]
        while end - start > MAX_SPAN_LENGTH:
            span[0] = TokenSpan(start, MAX_SPAN_LENGTH, False, flags)
            span += 1
            start += MAX_SPAN_LENGTH
            flags = 0
        flags |= FOREIGN_SCRIPT * ((buffer.char_flags[end - 1] & FOREIGN) != 0)
        span[0] = TokenSpan(start, end - start, False, flags)
        if edges[i + 2] == end + 1 and buffer.char_flags[end] == SPACE:
            flags = AFTER_SPACE
        else:
            flags = scan_separator(buffer.char_flags, end, edges[i + 2], span)
        span += 1
    buffer.span_count, buffer.next_flags = span - buffer.spans, flags


cdef ScanStatus scan_string(
    const CharClassTableC* char_table, TextView text, bint ends_text, ScanBuffer* buffer
) noexcept nogil:
    """Append `text`, which is not UTF-8, and its spans to `buffer`, which must have the capacity.

    Unless it `ends_text`, it is scanned as if a space and a letter followed.
    """
    cdef const void* data = text.data
    cdef size_t length = text.length, edge_count = 0
    cdef ScanStatus status
    if text.encoding == 2:
        status = scan_characters(char_table, <const uint16_t*>data, length, buffer, &edge_count)
    elif text.encoding == 1:
        status = scan_characters(char_table, <const uint8_t*>data, length, buffer, &edge_count)
    else:
        status = scan_characters(char_table, <const uint32_t*>data, length, buffer, &edge_count)
    if status != TOO_MANY_COMBINING:
        buffer.char_flags[buffer.length - 1] = NEWLINE if ends_text else SPACE
        append_spans(buffer, edge_count)
    return status


cdef class CharClassTable:
    """The class of every code point.

    `ranges` has rows of (length, class id) that cover Unicode in order. `stored_classes` has rows
    of (lowercase offset, CharFlag bits). A text with one of `normalized_characters` is normalised
    before it is scanned, as one that may not be in NFC is.
    """

    def __cinit__(self, ranges not None, stored_classes not None, str normalized_characters):
        lengths, class_ids = ranges.T
        if lengths.sum() != CODE_POINT_COUNT:
            raise ValueError(f"ranges must cover 0x110000 code points, got {lengths.sum():#x}")
        self.class_ids = np.repeat(class_ids.astype(np.uint8), lengths)
        code_points = list(map(ord, normalized_characters))
        old_ids, new_ids = np.unique(self.class_ids[code_points], return_inverse=True)
        max_count = 256 - len(old_ids)
        if not 0 < len(stored_classes) <= max_count or stored_classes.shape[1] != 2:
            raise ValueError(
                f"classes must have shape (1 to {max_count}, 2), got {stored_classes.shape}"
            )
        new_classes = stored_classes.take(old_ids, axis=0, mode="clip")
        new_classes[:, 1] |= NFC_MAYBE
        self.class_ids[code_points] = len(stored_classes) + new_ids
        cdef const int32_t[:, ::1] classes = np.vstack([stored_classes, new_classes])
        cdef const uint8_t[::1] view = self.class_ids
        self.c.class_ids = &view[0]
        cdef Py_ssize_t i
        cdef uint16_t flags, slow_path_mask
        for i in range(len(classes)):
            flags = classes[i, 1]
            slow_path_mask = (
                SLOW_PATH_FLAGS
                | (NUMERIC_INFIX if flags & DIGIT else 0)
                | (LETTER if flags & STANDALONE else 0)
            )
            self.c.classes[i] = CharClass(classes[i, 0], flags, slow_path_mask)
