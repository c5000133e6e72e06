"""The hash table: a frozen perfect map from 64-bit hashes to non-zero 32-bit values.

A hash selects a bucket, and the bucket's pilot displaces it to a slot that no other hash has
(PTHash). A lookup therefore reads exactly two addresses and never branches, whatever the bytes
hold. A slot keeps a 32-bit fingerprint, so the false positive rate is 2**-32.
"""

from libc.stdint cimport UINT16_MAX, uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.common.hashing cimport mix_hash, prefetch, update_rolling_hash

import numpy as np


cdef enum:
    TILE = 256  # Lookups in flight at once.
    MEAN_BUCKET_SIZE = 3  # At 4, a table is 2% smaller and takes twice as long to build.


cdef inline void locate_slots(
    HashTableC table,
    const uint64_t* hashes,
    size_t count,
    uint64_t* mixed_hashes,
    const Slot** slots,
) noexcept nogil:
    """Write the slot of each hash. Each pass prefetches what the next one reads."""
    cdef size_t i
    cdef uint64_t pilot
    for i in range(count):
        mixed_hashes[i] = mix_hash(hashes[i])
        prefetch(&table.pilots[get_bucket_index(mixed_hashes[i], table.pilot_count)])
    for i in range(count):
        pilot = table.pilots[get_bucket_index(mixed_hashes[i], table.pilot_count)]
        slots[i] = &table.slots[get_slot_index(mixed_hashes[i], pilot, table.slot_count)]
        prefetch(slots[i])


cdef void lookup_batch(
    const HashTableC* table, const uint64_t* hashes, size_t count, uint32_t* values
) noexcept nogil:
    """Write the value of each of `hashes` to `values`, or 0 where it is absent."""
    cdef uint64_t[TILE] mixed_hashes
    cdef const Slot* slots[TILE]
    cdef size_t i, tile_size
    while count:
        tile_size = min(count, <size_t>TILE)
        locate_slots(table[0], hashes, tile_size, mixed_hashes, slots)
        for i in range(tile_size):
            values[i] = finish_lookup(Probe(slots[i], <uint32_t>mixed_hashes[i]))
        hashes += tile_size
        values += tile_size
        count -= tile_size


cdef inline void toggle_bit(uint8_t* bitmap, uint64_t index) noexcept nogil:
    bitmap[index >> 3] ^= 1 << (index & 7)


cdef bint find_pilot(
    const uint64_t* mixed_hashes,
    size_t bucket_size,
    uint8_t* occupied,
    uint64_t slot_count,
    uint16_t* pilot,
) noexcept nogil:
    """Find the first pilot that maps a bucket to free slots, and mark those in `occupied`."""
    cdef size_t assigned_count, i
    cdef uint64_t candidate, slot
    for candidate in range(UINT16_MAX + 1):
        assigned_count = 0
        while assigned_count < bucket_size:
            slot = get_slot_index(mixed_hashes[assigned_count], candidate, slot_count)
            if (occupied[slot >> 3] >> (slot & 7)) & 1:
                break
            toggle_bit(occupied, slot)
            assigned_count += 1
        if assigned_count == bucket_size:
            pilot[0] = candidate
            return True
        for i in range(assigned_count):
            toggle_bit(occupied, get_slot_index(mixed_hashes[i], candidate, slot_count))
    return False


cdef find_pilots(const uint64_t[::1] mixed_hashes, uint64_t slot_count):
    """Return the pilots of sorted, distinct `mixed_hashes`; None if `slot_count` is too small."""
    cdef uint64_t pilot_count = len(mixed_hashes) // MEAN_BUCKET_SIZE + 1
    cdef uint32_t[::1] bucket_sizes = np.zeros(pilot_count, np.uint32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(mixed_hashes.shape[0]):
            bucket_sizes[get_bucket_index(mixed_hashes[i], pilot_count)] += 1
    cdef uint16_t[::1] pilots = np.zeros(pilot_count, np.uint16)
    cdef uint8_t[::1] occupied = np.zeros(slot_count // 8 + 1, np.uint8)
    cdef uint32_t size, max_size = np.max(bucket_sizes)
    cdef uint64_t start, bucket
    cdef bint succeeded = True
    with nogil:
        for size in range(max_size, 0, -1):  # Large buckets go first, while most slots are free.
            start = 0
            for bucket in range(pilot_count):
                if succeeded and bucket_sizes[bucket] == size:
                    succeeded = find_pilot(
                        &mixed_hashes[start], size, &occupied[0], slot_count, &pilots[bucket]
                    )
                start += bucket_sizes[bucket]
    return np.asarray(pilots) if succeeded else None


cdef class HashTable:
    """A table over borrowed arrays: `pilots`, and `slots` as rows of (fingerprint, value)."""

    def __cinit__(self, pilots not None, slots not None):
        cdef const uint16_t[::1] pilot_view = pilots
        cdef const uint32_t[:, ::1] slot_view = slots
        if not 0 < len(pilots) < 2**32:
            raise ValueError(f"pilots must have 1 to 2**32 - 1 elements, got {len(pilots)}")
        if not (0 < len(slots) < 2**32 and slot_view.shape[1] == 2):
            raise ValueError(f"slots must have shape (1 to 2**32 - 1, 2), got {slots.shape}")
        self.pilots, self.slots = pilots, slots
        self.c = HashTableC(&pilot_view[0], <const Slot*>&slot_view[0, 0], len(pilots), len(slots))

    @staticmethod
    def build(hashes, values):
        """Freeze distinct `hashes` with their non-zero `values`. Their order does not matter."""
        cdef const uint64_t[::1] hash_view = np.ascontiguousarray(hashes, np.uint64)
        cdef const uint32_t[::1] value_view = np.ascontiguousarray(values, np.uint32)
        cdef Py_ssize_t i, count = len(hash_view)
        if count != len(value_view):
            raise ValueError(f"got {count} hashes but {len(value_view)} values")
        cdef uint64_t[::1] mixed_hashes = np.empty(count, np.uint64)
        with nogil:
            for i in range(count):
                mixed_hashes[i] = mix_hash(hash_view[i])
        sorted_hashes = np.asarray(mixed_hashes)
        sorted_hashes.sort()
        if (sorted_hashes[1:] == sorted_hashes[:count - (count > 0)]).any():
            raise ValueError("hashes must be distinct")

        cdef uint64_t slot_count = count + count // 50 + 1
        while (pilots := find_pilots(sorted_hashes, slot_count)) is None:
            slot_count += slot_count // 8 + 1
        sorted_hashes = mixed_hashes = None

        cdef HashTable table = HashTable(pilots, np.zeros((slot_count, 2), np.uint32))
        table.merge_value_bits(hash_view, value_view)
        return table

    def merge_value_bits(
        self, const uint64_t[::1] hashes not None, const uint32_t[::1] bits not None
    ):
        """OR `bits` into the values of `hashes`, which the table must have been built with."""
        if not self.slots.flags.writeable:
            raise ValueError("the table's slots are read-only")
        if len(hashes) != len(bits):
            raise ValueError(f"got {len(hashes)} hashes but {len(bits)} values of bits")
        cdef Slot* slots[TILE]
        cdef uint64_t[TILE] mixed_hashes
        cdef size_t i, tile_size, start = 0, count = len(hashes)
        with nogil:
            while start < count:
                tile_size = min(count - start, <size_t>TILE)
                locate_slots(self.c, &hashes[start], tile_size, mixed_hashes, <const Slot**>slots)
                for i in range(tile_size):
                    slots[i][0] = Slot(<uint32_t>mixed_hashes[i], slots[i].value | bits[start + i])
                start += tile_size

    def find(self, const uint64_t[::1] hashes not None):
        """Return the value of each hash, or 0 where it is absent."""
        cdef uint32_t[::1] values = np.empty(len(hashes), np.uint32)
        if len(hashes):
            with nogil:
                lookup_batch(&self.c, &hashes[0], hashes.shape[0], &values[0])
        return np.asarray(values)


def hash_strings(strings):
    """Return the hash of each string of a sized iterable. The empty string hashes to 0."""
    cdef uint64_t[::1] hashes = np.empty(len(strings), np.uint64)
    cdef uint64_t value
    cdef Py_UCS4 character
    cdef Py_ssize_t i
    cdef str string
    for i, string in zip(range(len(hashes)), strings):
        value = 0
        for character in string:
            value = update_rolling_hash(value, character)
        hashes[i] = value
    return np.asarray(hashes)
