// Finishes a sort that looked only at a prefix of each key.
//
// Of 64-bit keys that are spread out, such as hashes, the first few bytes decide nearly the whole order. Keys with the
// same prefix form a cluster, and ranking the keys within each short cluster costs less than one more radix pass.
#pragma once
#include "keys.cuh"
#include "radix_sort.cuh"

constexpr int LONGEST_CLUSTER = 64;

// How long a prefix makes it unlikely, under 1%, that random keys form a cluster that is too long and out of order.
DEVICE int prefix_bits(u32 length) { return 2 * bit_length(length - 1) - 4; }

template <class Key> struct Prefix {
    Key lowest;
    int shift;

    DEVICE Key of(Key key) const { return (key - lowest) >> shift; }
};

template <class Key> struct ClusterSort {
    static constexpr int ITEMS = 4, SPAN = 32 * ITEMS;

    u32 length;
    Prefix<Key> prefix;
    Pairs<Key> source, target;
    u32* failed;  // Set if a cluster is too long and out of order. `target` is then not sorted.

    DEVICE void run() const {
        for (u32 begin = grid_thread() / 32 * SPAN; begin < length; begin += grid_threads() * ITEMS) {
            Key keys[ITEMS];
            u32 positions[ITEMS];
#pragma unroll
            for (int item = 0; item < ITEMS; ++item) {
                u32 index = min(begin + item * 32 + lane_index(), length - 1);
                keys[item] = source.keys[index], positions[item] = source.positions[index];
            }
            bool moves = descends_near(begin);
#pragma unroll
            for (int item = 0; item < ITEMS; ++item) {
                u32 index = begin + item * 32 + lane_index();
                if (index >= length) break;
                u32 destination = moves ? rank(index, keys[item]) : index;
                target.keys[destination] = keys[item], target.positions[destination] = positions[item];
            }
        }
    }

    // Whether any key is out of order in the warp's span, or in a short cluster that reaches into it.
    DEVICE bool descends_near(u32 begin) const {
        bool descends = false;
#pragma unroll 4
        for (int step = 0; step < SPAN + 2 * LONGEST_CLUSTER; step += 32) {
            u32 index = min(max(begin + step + lane_index(), LONGEST_CLUSTER + 1u) - LONGEST_CLUSTER, length - 1);
            descends |= source.keys[index] < source.keys[index - 1];
        }
        return __any_sync(ALL_LANES, descends);
    }

    DEVICE u32 rank(u32 index, Key key) const {
        u32 begin = index, end = index + 1, place = index;
        auto in_cluster = [&](u32 other) { return other < length && prefix.of(source.keys[other]) == prefix.of(key); };
#pragma unroll 1
        for (; end - begin <= LONGEST_CLUSTER && in_cluster(begin - 1); --begin) place -= source.keys[begin - 1] > key;
#pragma unroll 1
        for (; end - begin <= LONGEST_CLUSTER && in_cluster(end); ++end) place += source.keys[end] < key;
        if (end - begin <= LONGEST_CLUSTER) return place;
        if (index > 0 && key < source.keys[index - 1]) *failed = 1;
        return index;
    }
};
