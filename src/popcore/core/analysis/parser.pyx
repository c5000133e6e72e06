"""A greedy arc-hybrid dependency parser. Its transitions are inline functions in parser.pxd."""

from libc.stdint cimport uint32_t

from popcore.core.analysis.classifier cimport LinearClassifier
from popcore.core.analysis.word_features cimport (
    BOUNDARY_BITS,
    SUFFIX_CLASS_BITS,
    SUFFIX_ID_BITS,
    TAG_BITS,
)

from popcore.core.analysis.word_features import WORD_FEATURE_FIELDS

# The input of the transition classifier, as widths from the lowest bit of PackedFeatures up.
PARSER_FIELDS = {
    f"{word}.{name}": bits
    for word in ("top", "current", "next")
    for name, bits in WORD_FEATURE_FIELDS.items()
} | {
    "below.tag": TAG_BITS,
    "top.left": SUFFIX_CLASS_BITS,
    "below.ending": SUFFIX_ID_BITS,
    "below.marks": BOUNDARY_BITS,
    "distance": DISTANCE_BITS,
    "current.left": SUFFIX_CLASS_BITS,
    "top.right": SUFFIX_CLASS_BITS,
}


cdef class TransitionModel:
    """The transition classifier, and the masks of the feature bits that percolate to a head."""

    def __cinit__(
        self, LinearClassifier classifier not None, uint32_t left_mask, uint32_t right_mask
    ):
        self.classifier = classifier
        self.c = TransitionModelC(classifier.c, PercolationMasks(left_mask, right_mask))
