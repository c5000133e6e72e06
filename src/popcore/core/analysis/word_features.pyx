"""The layout of word_features.pxd, for Python."""

# The width of each field, from the lowest bit up. Analyser files store these names.
WORD_FEATURE_FIELDS = {
    "tag": TAG_BITS,
    "role": SUFFIX_CLASS_BITS,
    "ending": SUFFIX_ID_BITS,
    "marks": BOUNDARY_BITS,
    "stem": LEMMA_ID_BITS,
}
