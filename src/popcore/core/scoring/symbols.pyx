"""NumPy bindings of symbols.pxd, for counting."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.lexicon cimport pack_suffix_hash

import numpy as np

LAYOUT = {
    "boundary": BOUNDARY_SYMBOL,
    "comma": COMMA_CLASS << SUFFIX_HASH_BITS,
    "first_key": FIRST_KEY_SYMBOL,
    "key_shift": KEY_ID_SHIFT,
    "class_bits": CLASS_BITS,
    "class_order": CLASS_ORDER,
}


def pack_suffix_hashes(const uint64_t[::1] hashes not None):
    """Return the boundary flag bits of words whose suffixes have these `hashes`."""
    cdef uint16_t[::1] flags = np.empty(len(hashes), np.uint16)
    cdef Py_ssize_t i
    for i in range(len(hashes)):
        flags[i] = pack_suffix_hash(hashes[i])
    return np.asarray(flags)


def get_morph_features(words not None):
    """Return the morph features of each word of a WORD_DTYPE array."""
    cdef const uint8_t[::1] source = np.ascontiguousarray(words).view(np.uint8)
    cdef uint32_t[::1] morph_features = np.empty(len(source) // sizeof(WordC), np.uint32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(morph_features.shape[0]):
            morph_features[i] = pack_morph_features(<const WordC*>&source[0] + i)
    return np.asarray(morph_features)


def get_symbol_classes(const uint32_t[::1] symbols not None):
    """Return the class of each symbol."""
    cdef uint32_t[::1] classes = np.empty(len(symbols), np.uint32)
    cdef Py_ssize_t i
    for i in range(len(symbols)):
        classes[i] = get_symbol_class(symbols[i])
    return np.asarray(classes)


def get_class_arcs(const uint64_t[::1] arcs not None):
    """Return `get_class_arc` of each `(head's symbol << 32) | label`."""
    cdef uint64_t[::1] class_arcs = np.empty(len(arcs), np.uint64)
    cdef Py_ssize_t i
    for i in range(len(arcs)):
        class_arcs[i] = get_class_arc(arcs[i])
    return np.asarray(class_arcs)


def compute_symbols(
    const uint32_t[::1] morph_features not None,
    const int32_t[::1] heads not None,
    const uint32_t[::1] key_ids not None,
    bint separate_suffixes,
):
    """Return (symbols, their class n-grams, arcs, the index of each word's first symbol).

    An arc holds the index of its head's symbol, not the symbol.
    """
    cdef size_t i, j, arc_count = 0, count = len(morph_features)
    if not count == len(heads) == len(key_ids):
        raise ValueError(f"got {count} words, but {len(heads)} heads and {len(key_ids)} key ids")
    cdef uint32_t[::1] symbols = np.empty(MAX_WORD_SYMBOLS * count + 1, np.uint32)
    cdef uint64_t[::1] class_ngrams = np.empty(len(symbols), np.uint64)
    cdef uint32_t[::1] labels = np.empty(count, np.uint32), starts = np.empty(count, np.uint32)
    cdef uint64_t[::1] arcs = np.empty(count + 1, np.uint64)
    cdef uint32_t* end = &symbols[0]
    cdef NgramContext context = get_initial_context()
    with nogil:
        for i in range(count):
            starts[i] = end - &symbols[0]
            end = write_symbols(morph_features[i], key_ids[i], separate_suffixes, end, &labels[i])
        for i in range(count):
            j = get_head_index(&heads[0], i, count)
            arcs[arc_count] = pack_arc(starts[j], labels[i], j > i)
            arc_count += j != i
        count = end - &symbols[0]
        for i in range(count):
            class_ngrams[i] = push_context(&context, symbols[i])
    return tuple(map(np.asarray, (symbols[:count], class_ngrams[:count], arcs[:arc_count], starts)))
