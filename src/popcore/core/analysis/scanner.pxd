from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.text_view cimport TextView


ctypedef fused code_unit:  # The three storage widths of a str.
    uint8_t
    uint16_t
    uint32_t


cpdef enum CharFlag:
    LETTER = 1  # Part of a token. Digits have this flag too.
    DIGIT = 2
    NUMERIC_INFIX = 4  # Part of a token when it stands between two digits.
    CASED = 8
    FOREIGN = 16  # A letter outside the language's scripts.
    STANDALONE = 32  # A letter that shares a token only with other STANDALONE letters.
    COMBINING = 64
    NFC_MAYBE = 128  # Fails the NFC quick check.
    INVISIBLE = 256
    SPACE = 512
    COMMA = 1024
    OPEN_BRACKET = 2048
    CLOSE_BRACKET = 4096
    TERMINATOR = 8192  # Can end a sentence.
    NEWLINE = 16384
    WORD_INFIX = 32768  # Part of a token when it stands between two letters.


cpdef enum BoundaryFlag:
    # What the scanner knows about a token and the separators on its two sides.
    BEFORE_COMMA = 1
    AFTER_OPEN = 2
    BEFORE_CLOSE = 4
    ENDS_SENTENCE = 8
    AFTER_SPACE = 16
    AFTER_PUNCTUATION = 32
    STARTS_LINE = 64
    FOREIGN_SCRIPT = 128  # The last letter is FOREIGN.
    BEFORE_SINGLE_TERMINATOR = 256  # And no line end, so the token may be an abbreviation.


cdef enum:
    LEADING_MASK = AFTER_OPEN | AFTER_SPACE | AFTER_PUNCTUATION | STARTS_LINE
    TRAILING_MASK = BEFORE_COMMA | BEFORE_CLOSE | ENDS_SENTENCE | BEFORE_SINGLE_TERMINATOR
    MAX_SPAN_LENGTH = 64  # A longer run of letters becomes several spans.
    MAX_COMBINING = 1000  # Consecutive combining marks, whose normalisation takes quadratic time.


cdef enum ScanStatus:
    SCANNED
    MAY_NOT_BE_NFC
    TOO_MANY_COMBINING


cdef struct CharClass:
    int32_t lowercase_offset
    uint16_t flags
    uint16_t slow_path_mask  # The next character takes the slow path if it has any of these flags.


cdef struct CharClassTableC:
    const uint8_t* class_ids  # Indexed by code point.
    CharClass classes[256]


cdef struct TokenSpan:
    # A maximal run of letters and digits: one word, several unspaced words, or a particle.
    uint32_t start
    uint8_t length
    uint8_t is_unlisted  # Set by the lexicon, if its table of forms lacks the span.
    uint16_t boundary_flags


cdef struct SeparatorState:
    # A summary of the characters between two spans.
    uint32_t bracket_depth
    uint16_t char_flags  # Of the characters outside brackets.
    uint16_t length  # Saturates at 2.
    uint16_t terminator_bits  # Bit i is set if character i is a TERMINATOR, for i < 2.
    uint16_t boundary_flags


cdef struct ScanBuffer:
    # Concatenated texts, lower-cased and without INVISIBLE characters.
    # Each array needs capacity for all characters, plus 1 for each text, plus 1.
    uint64_t* prefix_hashes  # Element i is the hash of the first i characters.
    uint16_t* char_flags
    uint32_t* edges  # Scratch: the starts and ends of spans. Needs double capacity.
    uint32_t* dropped_positions  # The position after each INVISIBLE character.
    TokenSpan* spans  # Needs double capacity, for the halves of spans that the lexicon splits.
    uint32_t* entries  # The lexicon entry of each span.
    size_t length
    size_t dropped_count
    size_t span_count
    uint16_t next_flags  # The leading flags of a word after the latest text.


cdef class CharClassTable:
    cdef CharClassTableC c
    cdef object class_ids


cdef ScanStatus scan_string(
    const CharClassTableC* char_table, TextView text, bint ends_text, ScanBuffer* buffer
) noexcept nogil


cdef inline void update_separator(SeparatorState* separator, uint16_t char_flags) noexcept nogil:
    """Append a character with `char_flags` to `separator`."""
    if char_flags & OPEN_BRACKET:
        separator.bracket_depth += 1
    elif char_flags & CLOSE_BRACKET and separator.bracket_depth:  # Empty brackets are ignored.
        separator.bracket_depth -= 1
    elif separator.bracket_depth:
        separator.char_flags |= char_flags & (NEWLINE | SPACE)
    else:
        separator.char_flags |= char_flags
    if not char_flags & (SPACE | NEWLINE):
        separator.boundary_flags = AFTER_PUNCTUATION
    separator.terminator_bits |= (((char_flags & TERMINATOR) != 0) << separator.length) & 3
    separator.length += separator.length < 2


cdef inline uint16_t get_trailing_flags(
    const SeparatorState* separator,
    uint16_t previous_char_flags,
    bint is_single_letter,
    uint16_t next_char_flags,
) noexcept nogil:
    """Return the boundary flags that `separator` gives the span before it."""
    cdef uint16_t flags = separator.char_flags
    if flags & TERMINATOR and previous_char_flags & (CASED | DIGIT):
        if not flags & (SPACE | NEWLINE) and next_char_flags & (CASED | DIGIT):  # example.com
            flags &= ~TERMINATOR
        elif is_single_letter and previous_char_flags & CASED:  # J. K. Rowling
            flags &= ~TERMINATOR
    cdef bint is_single_terminator = separator.terminator_bits == 1 and not flags & NEWLINE
    return (
        (BEFORE_COMMA if flags & COMMA else 0)
        | (BEFORE_CLOSE if flags & CLOSE_BRACKET else 0)
        | (ENDS_SENTENCE if flags & (TERMINATOR | NEWLINE) else 0)
        | (BEFORE_SINGLE_TERMINATOR if is_single_terminator else 0)
    )


cdef inline uint16_t get_leading_flags(const SeparatorState* separator) noexcept nogil:
    """Return the boundary flags that `separator` gives the span after it."""
    if separator.char_flags & NEWLINE:
        return STARTS_LINE
    return (
        separator.boundary_flags
        | (AFTER_OPEN if separator.bracket_depth else 0)
        | (AFTER_SPACE if separator.char_flags & SPACE else 0)
    )
