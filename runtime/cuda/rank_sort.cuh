// A stable sort of a few thousand keys in one step: a key's rank is the number of keys that come before it. Spread over
// the grid, comparing all pairs takes less time than the barriers of a radix sort do.
#pragma once
#include "team.cuh"

constexpr int RANK_SORT_ITEMS = 6144;

template <class Key> struct RankSort {
    Key keys[RANK_SORT_ITEMS];

    // Calls `visit(index, key, rank)` once for each `key_at(index)`, somewhere in the grid.
    template <class KeyAt, class Visit> DEVICE void run(u32 length, KeyAt key_at, Visit visit) {
        if (blockIdx.x * WARPS >= length) return;
#pragma unroll 4
        for (u32 index = thread_index(); index < length; index += THREADS) keys[index] = key_at(index);
        __syncthreads();
        for (u32 index = grid_thread() / 32; index < length; index += gridDim.x * WARPS) {
            Key key = keys[index];
            u32 rank = 0, other = lane_index();
#pragma unroll 8
            for (; other < index; other += 32) rank += keys[other] <= key;
#pragma unroll 8
            for (; other < length; other += 32) rank += keys[other] < key;
            rank = warp_sum(rank);
            if (lane_index() == 0) visit(index, key, rank);
        }
    }
};
