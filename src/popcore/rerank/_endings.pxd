"""Sentence boundaries and text endings: the features `sentence_gap` and `unfinished`."""

from libc.stdint cimport uint32_t

from popcore.rerank._characters cimport is_decimal, is_space, is_word_character


cdef enum:
    MAX_GAP = 4  # Non-word characters, such as quotes, on either side of a sentence terminator.
    SUFFIX_LENGTH = 10  # The characters that are searched for an emoticon.
    MIN_FENCE_LENGTH = 3
    MAX_ITEM_DIGITS = 3
    BULLET = 0x2022
    EMOJI_SELECTOR = 0xFE0F


cdef struct Span:
    const uint32_t* start
    const uint32_t* end


cdef inline size_t count_character(Span text, uint32_t character) noexcept nogil:
    cdef size_t i, count = 0
    for i in range(text.end - text.start):
        count += text.start[i] == character
    return count


cdef inline uint32_t get_last(Span text, Py_ssize_t distance) noexcept nogil:
    """Return `text[-distance]`, or 0 if `text` is shorter."""
    return text.end[-distance] if text.end - text.start >= distance else 0


cdef inline Span strip_start(Span text) noexcept nogil:
    while text.start < text.end and is_space(text.start[0]):
        text.start += 1
    return text


cdef inline Span get_last_line(Span text) noexcept nogil:
    cdef const uint32_t* start = text.end
    while start > text.start and (start - 1)[0] != c"\n":
        start -= 1
    return Span(start, text.end)


cdef inline size_t count_sentence_boundaries(Span text, Span terminators) noexcept nogil:
    """Count the words that start 1 to MAX_GAP non-word characters after a terminator."""
    cdef Py_ssize_t i, gap, length = text.end - text.start
    cdef size_t count = 0
    for i in range(2, length):
        if is_word_character(text.start[i - 1]) or not is_word_character(text.start[i]):
            continue
        for gap in range(1, min(<Py_ssize_t>MAX_GAP + 1, i)):
            if is_word_character(text.start[i - gap]):
                break
            if count_character(terminators, text.start[i - gap - 1]):
                count += 1
                break
    return count


cdef inline bint has_final_punctuation(Span text, Span terminators) noexcept nogil:
    """Return whether a terminator is within MAX_GAP characters of a word and of the end."""
    cdef Py_ssize_t distance, gap
    cdef uint32_t character
    for distance in range(1, MAX_GAP + 2):
        character = get_last(text, distance)
        if character != c"_" and is_word_character(character):
            return False
        if count_character(terminators, character):
            for gap in range(MAX_GAP + 1):
                if is_word_character(get_last(text, distance + gap + 1)):
                    return True
    return False


cdef inline bint has_final_emoticon(Span text) noexcept nogil:
    if text.end - text.start > SUFFIX_LENGTH:
        text.start = text.end - <Py_ssize_t>SUFFIX_LENGTH
    cdef uint32_t last = get_last(text, 1)
    while is_space(last) or last == EMOJI_SELECTOR or last == c";":
        text.end -= 1
        last = get_last(text, 1)
    # Compatibility jamo, symbols and dingbats, and emoji.
    if last == c"~" or 0x3131 <= last <= 0x3163 or 0x2600 <= last <= 0x27BF:
        return True
    if 0x1F300 <= last <= 0x1FAFF:
        return True
    cdef uint32_t middle = get_last(text, 2)
    if last == c"^":
        return get_last(text, 2 + (middle == c"_" or middle == c"-")) == c"^"
    cdef Py_ssize_t length = 2 + (middle == c"-")
    if get_last(text, length) not in (c":", c";"):
        return False
    return last in (c"(", c")") or (last in (c"D", c"P") and is_space(get_last(text, length + 1)))


cdef inline bint has_open_fence(Span text) noexcept nogil:
    """A fence is closed by a line with only a run of the same character, at least as long."""
    cdef uint32_t marker, open_marker = 0
    cdef Py_ssize_t length, open_length = 0
    cdef Span line
    while text.start < text.end:
        line = Span(text.start, text.start)
        while line.end < text.end and line.end[0] != c"\n":
            line.end += 1
        text.start = line.end + 1
        while line.start < line.end and line.start[0] in (c" ", c"\t"):
            line.start += 1
        marker, length = line.start[0] if line.start < line.end else 0, 0
        while line.start < line.end and line.start[0] == marker:
            line.start += 1
            length += 1
        if length < MIN_FENCE_LENGTH or marker not in (c"`", c"~"):
            continue
        if not open_marker:
            if not count_character(line, marker):  # Otherwise the line is an inline code span.
                open_marker, open_length = marker, length
        elif marker == open_marker and length >= open_length:
            open_marker = 0 if strip_start(line).start == line.end else marker
    return open_marker != 0


cdef inline const uint32_t* skip_item_marker(Span line) noexcept nogil:
    """Return the end of the bullet or number that starts the non-empty `line`, or NULL."""
    if line.start[0] in (c"-", c"*", c"+") or line.start[0] == BULLET:
        return line.start + 1
    cdef const uint32_t* end = line.start
    while end < line.end and end - line.start < MAX_ITEM_DIGITS and is_decimal(end[0]):
        end += 1
    return end + 1 if line.start < end < line.end and end[0] in (c".", c")") else NULL


cdef inline bint is_unfinished(Span text, Span terminators) noexcept nogil:
    """Return whether `text` has an open code fence, or ends in mid-sentence.

    A closed code fence, a list item, a complete table row and an emoticon all end a text.
    """
    while is_space(get_last(text, 1)):
        text.end -= 1
    if has_open_fence(text):
        return True
    cdef uint32_t last = get_last(text, 1)
    if last in (c"`", c"~") and last == get_last(text, 2) == get_last(text, 3):
        return False
    cdef Span line = get_last_line(text), previous_line
    cdef const uint32_t* marker_end
    if line.start > text.start:
        previous_line = get_last_line(Span(text.start, line.start - 1))
        line = strip_start(line)
        marker_end = skip_item_marker(line)
        if marker_end == line.end:
            return True
        if marker_end and is_space(marker_end[0]):
            return last == c","
        if line.start[0] == c"|":
            return last != c"|" or (
                count_character(line, c"|") < count_character(previous_line, c"|")
            )
    return not (has_final_punctuation(text, terminators) or has_final_emoticon(text))
