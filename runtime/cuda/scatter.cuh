// Writes `out[position] = value` for a permutation of positions that is too large for the L2 cache.
//
// Writes all over DRAM are several times slower than two passes: one that bins the pairs by position, and one that
// writes a bin at a time. The order within a bin depends on timing. The result does not.
#pragma once
#include "keys.cuh"
#include "team.cuh"

constexpr int BINS = 256;
constexpr int BIN_ITEMS = 8;
constexpr int BIN_TILE = BIN_ITEMS * THREADS;

struct BinTile {
    u32 counts[BINS], starts[BINS], destinations[BINS];
    uint2 pairs[BIN_TILE];
};

struct BinnedScatter {
    u32 length;
    uint2* pairs;  // x: position. y: value.
    u32* filled;   // For each bin, starting at zero. A permutation fills them all exactly.

    // Pair `index` is `(positions[index], value_at(index))`.
    template <class Value> DEVICE void bin(const u32* positions, Value value_at) const {
        BinTile& tile = dynamic_shared<BinTile>();
        int shift = bit_length((length - 1) / BINS);
        for (u32 begin = blockIdx.x * BIN_TILE; begin < length; begin += gridDim.x * BIN_TILE) {
            u32 size = min(length - begin, (u32)BIN_TILE), places[BIN_ITEMS];
            uint2 own[BIN_ITEMS];
#pragma unroll
            for (int item = 0; item < BIN_ITEMS; ++item) {
                u32 index = begin + min(item * THREADS + thread_index(), size - 1);
                own[item] = make_uint2(positions[index], value_at(index));
            }
            if (thread_index() < BINS) tile.counts[thread_index()] = 0;
            __syncthreads();
#pragma unroll
            for (int item = 0; item < BIN_ITEMS; ++item)
                if (item * THREADS + thread_index() < size) places[item] = atomicAdd(&tile.counts[own[item].x >> shift], 1);
            __syncthreads();

            u32 count = thread_index() < BINS ? tile.counts[thread_index()] : 0;
            u32 earlier = count ? atomicAdd(&filled[thread_index()], count) : 0, start = block_scan(count).before;
            if (thread_index() < BINS) tile.starts[thread_index()] = start;
            __syncthreads();
#pragma unroll
            for (int item = 0; item < BIN_ITEMS; ++item)
                if (item * THREADS + thread_index() < size) tile.pairs[tile.starts[own[item].x >> shift] + places[item]] = own[item];
            if (thread_index() < BINS) tile.destinations[thread_index()] = (thread_index() << shift) + earlier - start;
            __syncthreads();
#pragma unroll
            for (int item = 0; item < BIN_ITEMS; ++item) {
                u32 index = item * THREADS + thread_index();
                if (index < size) pairs[tile.destinations[tile.pairs[index].x >> shift] + index] = tile.pairs[index];
            }
        }
    }

    DEVICE void write(i64* out) const {
        constexpr int DEPTH = 2;
        for (u32 base = blockIdx.x * DEPTH * THREADS + thread_index(); base < length; base += DEPTH * grid_threads()) {
            uint2 own[DEPTH];
#pragma unroll
            for (int step = 0; step < DEPTH; ++step) own[step] = pairs[min(base + step * THREADS, length - 1)];
#pragma unroll
            for (int step = 0; step < DEPTH; ++step)
                if (base + step * THREADS < length) out[own[step].x] = own[step].y;
        }
    }
};
