// A small hash table of distinct keys, with each key's count and first position. All zeros is the empty table.
//
// Which slot a key lands in depends on timing and on the seed. Nothing that is output does.
#pragma once
#include "rank_sort.cuh"
#include "team.cuh"

constexpr int TABLE_SLOTS = 3584;
constexpr int TABLE_ENTRIES = 2048;
constexpr int MAX_PROBES = 96;
constexpr int LEADING_PROBES = 8;
// Zero marks an empty slot, so key 0 has the last slot to itself and is stored there as 1.
constexpr u32 ZERO_SLOT = TABLE_SLOTS - 1;
constexpr u32 ABSENT = 0xffffffffu;

DEVICE u32 scramble(u32 bits) {
    bits *= 0x9e3779b1u;
    return (bits ^ bits >> 15) * 0x85ebca6bu;
}
DEVICE u32 hash_key(u32 key, u32 seed) { return scramble(key ^ seed); }
DEVICE u32 hash_key(u64 key, u32 seed) { return scramble(u32(key) ^ scramble(u32(key >> 32) ^ seed)); }

template <class Key> struct Probe {
    Key stored;
    u32 slot;

    DEVICE Probe(Key key, u32 seed)
        : stored(key == 0 ? 1 : key), slot(key == 0 ? ZERO_SLOT : __umulhi(hash_key(key, seed), ZERO_SLOT)) {}
    DEVICE void advance() { slot = slot + 1 == ZERO_SLOT ? 0 : slot + 1; }
};

template <class Key> DEVICE u32 find_slot(const Key* keys, Key key, u32 seed) {
    Probe<Key> probe(key, seed);
#pragma unroll 1
    for (int probes = 0; probes < MAX_PROBES; ++probes, probe.advance()) {
        Key found = keys[probe.slot];
        if (found == probe.stored) return probe.slot;
        if (found == 0) break;
    }
    return ABSENT;
}

// What a sample of one key per thread suggests. It takes a tenth of the time that finding out from a full table does.
template <class Key> struct KeySample {
    static constexpr u32 SLOTS = 8 * THREADS;
    u32 owners[SLOTS];
    u32 repeats[THREADS];
    Key keys[THREADS];

    // By how many keys occur once and twice (Chao's estimator).
    DEVICE u32 estimate_distinct(Key key, u32 seed) {
        for (u32 slot = thread_index(); slot < SLOTS; slot += THREADS) owners[slot] = 0;
        repeats[thread_index()] = 0;
        keys[thread_index()] = key;
        __syncthreads();
        // A key that loses its slot to another tries a second one.
        u32 hash = hash_key(key, seed), first = hash % SLOTS, second = hash / SLOTS % SLOTS;
        atomicMax(&owners[first], thread_index());
        atomicMax(&owners[second], thread_index());
        __syncthreads();
        u32 owner = keys[owners[first]] == key ? owners[first] : owners[second];
        atomicAdd(&repeats[keys[owner] == key ? owner : thread_index()], 1);
        __syncthreads();
        u32 count = repeats[thread_index()];
        u32 seen = __syncthreads_count(count > 0), once = __syncthreads_count(count == 1);
        return seen + once * once / (2 * __syncthreads_count(count == 2) + 2);
    }

    // Whether two different keys were seen to have the same `prefix.of(key)`.
    template <class Prefix> DEVICE bool has_clusters(Key key, Prefix prefix, u32 seed) {
        u32& owner = owners[hash_key(prefix.of(key), seed) % SLOTS];
        keys[thread_index()] = key;
        atomicExch(&owner, 0);
        __syncthreads();
        atomicMax(&owner, thread_index());
        __syncthreads();
        return __syncthreads_or(keys[owner] != key && prefix.of(keys[owner]) == prefix.of(key));
    }
};

template <class Key> struct alignas(16) KeyTable {
    Key keys[TABLE_SLOTS];
    u32 counts[TABLE_SLOTS];
    u32 inverted_firsts[TABLE_SLOTS];
    u16 occupied[TABLE_ENTRIES];
    u32 entries;  // Past TABLE_ENTRIES once the table has given up.
    u32 adopted;  // How many of a block's entries are in the same slots in global memory. They have no first position.

    DEVICE Key key_at(u32 slot) const { return slot == ZERO_SLOT ? 0 : keys[slot]; }
    DEVICE u32 first_at(u32 slot) const { return ~inverted_firsts[slot]; }
    DEVICE bool holds_all() const { return entries <= TABLE_ENTRIES; }
    DEVICE void give_up() { atomicAdd(&entries, TABLE_ENTRIES + 1); }

    DEVICE void clear() {
        for (u32 index = thread_index(); index < sizeof(KeyTable) / sizeof(uint4); index += THREADS)
            reinterpret_cast<uint4*>(this)[index] = make_uint4(0, 0, 0, 0);
    }

    // Returns the key's slot, or ABSENT if there would be too many entries or the keys collide too much.
    // The whole grid can flood the table as it MERGES, so then each probe checks that it is still of use.
    template <bool MERGES> DEVICE u32 insert(Key key, u32 first, u32 seed, int most_probes = MAX_PROBES) {
        Probe<Key> probe(key, seed);
#pragma unroll 1
        for (int probes = 0; probes < most_probes; ++probes, probe.advance()) {
            Key found = atomicCAS(&keys[probe.slot], Key(0), probe.stored);
            if (found == 0) {
                u32 entry = atomicAdd(&entries, 1);
                if (entry >= TABLE_ENTRIES) break;
                occupied[entry] = probe.slot;
            }
            if (found == 0 || found == probe.stored) {
                atomicMax(&inverted_firsts[probe.slot], ~first);
                return probe.slot;
            }
            if (MERGES && *(volatile u32*)&entries > TABLE_ENTRIES) break;
        }
        return ABSENT;
    }

    // Enters a warp's keys from the start of the input, uncounted, in the table in global memory. Slots are never
    // emptied, so a key that collides too much is left out at every one of its occurrences.
    DEVICE void enter_leading(Key key, u32 position, u32 seed) {
        if ((__match_any_sync(ALL_LANES, key) & low_bits(lane_index())) == 0)
            insert<false>(key, position, seed, LEADING_PROBES);
    }

    // Starts a block's table with the leading keys. Most keys then need no inserting, here or when it is merged.
    DEVICE void adopt(const KeyTable& leading) {
#pragma unroll
        for (u32 slot = thread_index(); slot < TABLE_SLOTS; slot += THREADS)
            keys[slot] = leading.keys[slot], counts[slot] = inverted_firsts[slot] = 0;
        if (thread_index() == 0) entries = adopted = leading.entries;
    }

    // Counts a block's tile of keys into a table in shared memory, and says whether they fitted. Item `i` is at
    // `position + i * THREADS`, and counts if bit `i` of `pending` is set. Tiles must come in order: only then is a
    // key's first position final once it is in the table.
    template <int ITEMS> DEVICE bool add_tile(const Key (&tile)[ITEMS], u32 pending, u32 position, u32 seed) {
        auto count_if_found = [&](int item) {
            u32 slot = pending >> item & 1 ? find_slot(keys, tile[item], seed) : ABSENT;
            if (slot == ABSENT) return;
            atomicAdd(&counts[slot], 1);
            pending &= ~(1u << item);
        };
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) count_if_found(item);
        if (!__syncthreads_or(pending)) return true;

        // Inserting is slow, so each item first looks among the keys that the items before it brought.
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            if (item > 0) count_if_found(item);
            if (!__syncthreads_or(pending >> item & 1)) continue;
            // A run of equal keys would queue up at one slot.
            bool repeats = __shfl_up_sync(ALL_LANES, tile[item], 1) == tile[item] && lane_index() > 0;
            bool inserts = pending >> item & 1 && !repeats;
            if (__syncthreads_or(inserts && insert<false>(tile[item], position + item * THREADS, seed) == ABSENT))
                return false;
            count_if_found(item);
        }
        __syncthreads();
        return true;
    }

    // Adds a block's table to this one, which is in global memory.
    DEVICE void merge(const KeyTable& block, u32 seed) {
#pragma unroll
        for (u32 slot = thread_index(); slot < TABLE_SLOTS; slot += THREADS)
            if (block.counts[slot] != 0 && block.inverted_firsts[slot] == 0) atomicAdd(&counts[slot], block.counts[slot]);
        bool failed = false;
        for (u32 entry = block.adopted + thread_index(); entry < block.entries && !failed; entry += THREADS) {
            u32 theirs = block.occupied[entry];
            u32 slot = insert<true>(block.key_at(theirs), block.first_at(theirs), seed);
            failed = slot == ABSENT;
            if (!failed) atomicAdd(&counts[slot], block.counts[theirs]);
        }
        if (__syncthreads_or(failed) && thread_index() == 0) give_up();
    }

    // Numbers the entries by key or by first position.
    DEVICE void number_entries(bool by_key, u16* group_of_slot) const {
        dynamic_shared<RankSort<Key>>().run(
            entries, [&](u32 entry) { return by_key ? key_at(occupied[entry]) : Key(first_at(occupied[entry])); },
            [](u32, Key key) { return key; }, [&](u32 entry, Key, u32 group) { group_of_slot[occupied[entry]] = group; });
    }
};
