// A stable sort of a few thousand keys in one step: a key's rank is the number of keys that come before it. Spread over
// the grid, comparing all pairs takes less time than the barriers of a radix sort do.
#pragma once
#include "team.cuh"

constexpr int RANK_SORT_ITEMS = 6144;

template <class Key> struct RankSort {
    static constexpr int DEPTH = 8, CHUNK = 32 * DEPTH;
    static_assert(THREADS % CHUNK == 0 && RANK_SORT_ITEMS % (4 * THREADS) == 0, "");
    Key keys[RANK_SORT_ITEMS];

    // Calls `visit(index, key, rank)` once for each `key_of(index, fetch(index))`, somewhere in the grid.
    template <class Fetch, class KeyOf, class Visit>
    DEVICE void run(u32 length, Fetch fetch, KeyOf key_of, Visit visit) {
        if (blockIdx.x * WARPS >= length) return;
        for (u32 base = 0; base < length; base += 4 * THREADS) {
            Key fetched[4];
#pragma unroll
            for (int step = 0; step < 4; ++step)
                fetched[step] = fetch(min(base + step * THREADS + thread_index(), length - 1));
#pragma unroll
            for (int step = 0; step < 4; ++step) {
                u32 index = base + step * THREADS + thread_index();
                keys[index] = index < length ? key_of(index, fetched[step]) : ~Key(0);
            }
        }
        __syncthreads();
        for (u32 index = grid_thread() / 32; index < length; index += gridDim.x * WARPS) {
            Key key = keys[index];
            u32 own = index - index % CHUNK;
            u32 rank = count(0, own, [=](u32, Key other) { return other <= key; });
            rank += count(own, own + CHUNK, [=](u32 at, Key other) { return at < index ? other <= key : other < key; });
            rank = warp_sum(rank + count(own + CHUNK, length, [=](u32, Key other) { return other < key; }));
            if (lane_index() == 0) visit(index, key, rank);
        }
    }

    // This lane's part of the keys that pass `test`, in whole chunks.
    template <class Test> DEVICE u32 count(u32 begin, u32 end, Test test) const {
        u32 passed = 0, lane = lane_index();
#pragma unroll 1
        for (; begin < end; begin += CHUNK) {
#pragma unroll
            for (int step = 0; step < DEPTH; ++step)
                passed += test(begin + lane + step * 32, (keys + begin + lane)[step * 32]);
        }
        return passed;
    }
};
