from libc.stdint cimport uint32_t

from popcore.core.common.hash_table cimport HashTable


cdef class SynonymTable:
    cdef HashTable entry_table
    cdef const uint32_t[::1] offsets
    cdef const uint32_t[::1] synset_ids
    cdef size_t synset_count
