from libc.stdint cimport uint16_t, uint32_t, uint64_t

from popcore.core.common.bits cimport to_mask
from popcore.core.common.hashing cimport BASE, GOLDEN_RATIO, mix_hash, prefetch


cdef struct Slot:
    uint32_t fingerprint
    uint32_t value


cdef struct HashTableC:
    const uint16_t* pilots
    const Slot* slots
    uint64_t pilot_count
    uint64_t slot_count


cdef struct Probe:
    # A lookup in flight: its slot, and the fingerprint that the slot has if the hash is present.
    const Slot* slot
    uint32_t fingerprint


cdef class HashTable:
    cdef HashTableC c
    cdef readonly object pilots
    cdef readonly object slots


cdef void lookup_batch(
    const HashTableC* table, const uint64_t* hashes, size_t count, uint32_t* values
) noexcept nogil


cdef inline uint64_t get_bucket_index(uint64_t mixed_hash, uint64_t pilot_count) noexcept nogil:
    return ((mixed_hash >> 32) * pilot_count) >> 32


cdef inline uint64_t get_slot_index(
    uint64_t mixed_hash, uint64_t pilot, uint64_t slot_count
) noexcept nogil:
    return ((((mixed_hash ^ (pilot * GOLDEN_RATIO)) * BASE) >> 32) * slot_count) >> 32


cdef inline void prefetch_pilot(const HashTableC* table, uint64_t hash) noexcept nogil:
    """Prefetch what `start_lookup` reads."""
    prefetch(&table.pilots[get_bucket_index(mix_hash(hash), table.pilot_count)])


cdef inline Probe start_lookup(const HashTableC* table, uint64_t hash) noexcept nogil:
    """Prefetch the slot of `hash`, so that other work can run before `finish_lookup`."""
    cdef uint64_t mixed_hash = mix_hash(hash)
    cdef uint64_t pilot = table.pilots[get_bucket_index(mixed_hash, table.pilot_count)]
    cdef const Slot* slot = &table.slots[get_slot_index(mixed_hash, pilot, table.slot_count)]
    prefetch(slot)
    return Probe(slot, <uint32_t>mixed_hash)


cdef inline uint32_t finish_lookup(Probe probe) noexcept nogil:
    """Return the value, or 0 if the hash is absent."""
    return probe.slot.value & to_mask(probe.slot.fingerprint == probe.fingerprint)
