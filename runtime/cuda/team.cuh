// Cooperation within a warp, within a block, and among the blocks of one cooperative launch.
#pragma once
#include "ptx.cuh"

constexpr int MAX_BLOCKS = 512;
constexpr int WARPS = THREADS / 32;
constexpr u32 ALL_LANES = 0xffffffffu;
static_assert(MAX_BLOCKS <= THREADS, "a block reads one total per block in a single step");

DEVICE u32 lane_index() { return thread_index() % 32; }
DEVICE u32 warp_index() { return thread_index() / 32; }
DEVICE u32 grid_thread() { return blockIdx.x * THREADS + thread_index(); }
DEVICE u32 grid_threads() { return gridDim.x * THREADS; }
DEVICE u32 divide_up(u32 value, u32 divisor) { return (value + divisor - 1) / divisor; }

// A word whose lowest `count` bits are set. Any count is allowed.
DEVICE u32 low_bits(int count) { return count <= 0 ? 0 : count >= 32 ? ALL_LANES : (1u << count) - 1; }

template <class T, class Combine> DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

DEVICE u32 warp_sum(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return warp_reduce(value, [](u32 a, u32 b) { return a + b; });
#endif
}

DEVICE u32 warp_or(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, value);
#else
    return warp_reduce(value, [](u32 a, u32 b) { return a | b; });
#endif
}

DEVICE u64 warp_or(u64 value) { return u64(warp_or(u32(value >> 32))) << 32 | warp_or(u32(value)); }

DEVICE u32 warp_max(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    return warp_reduce(value, [](u32 a, u32 b) { return max(a, b); });
#endif
}

DEVICE u64 warp_max(u64 value) {
    u32 high = warp_max(u32(value >> 32));
    return u64(high) << 32 | warp_max(value >> 32 == high ? u32(value) : 0u);
}

struct Scan {
    u32 before, total;
};

DEVICE Scan block_scan(u32 value) {
    __shared__ u32 warp_totals[WARPS];
    u32 through = value;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        u32 lower = __shfl_up_sync(ALL_LANES, through, distance);
        if (lane_index() >= distance) through += lower;
    }
    __syncthreads();
    if (lane_index() == 31) warp_totals[warp_index()] = through;
    __syncthreads();
    u32 total = lane_index() < WARPS ? warp_totals[lane_index()] : 0;
    return {warp_sum(lane_index() < warp_index() ? total : 0) + through - value, warp_sum(total)};
}

// Bounds on a set of keys. All zeros is the empty set, so cleared memory is a valid one.
template <class Key> struct KeyRange {
    Key highest, inverted_lowest, ones, zeros;

    DEVICE void add(Key key) { merge({key, Key(~key), key, Key(~key)}); }
    DEVICE Key lowest() const { return ~inverted_lowest; }
    DEVICE Key varying_bits() const { return ones & zeros; }

    // Gives every thread the whole block's range. The block must synchronise between two of these.
    DEVICE void merge_threads() {
        __shared__ KeyRange warp_ranges[WARPS];
        merge_lanes();
        if (lane_index() == 0) warp_ranges[warp_index()] = *this;
        __syncthreads();
        *this = warp_ranges[lane_index() % WARPS];
        merge_lanes();
    }

    // Merges every thread's range into `total`, which is in global memory.
    DEVICE void publish(KeyRange& total) {
        merge_threads();
        if (thread_index() != 0) return;
        atomicMax(&total.highest, highest);
        atomicMax(&total.inverted_lowest, inverted_lowest);
        atomicOr(&total.ones, ones);
        atomicOr(&total.zeros, zeros);
    }

    DEVICE void merge(KeyRange other) {
        highest = max(highest, other.highest);
        inverted_lowest = max(inverted_lowest, other.inverted_lowest);
        ones |= other.ones;
        zeros |= other.zeros;
    }

    DEVICE void merge_lanes() {
        *this = {warp_max(highest), warp_max(inverted_lowest), warp_or(ones), warp_or(zeros)};
    }
};

struct Range {
    u32 begin, end;
};

// The first `size` blocks of the grid. A cooperative launch keeps them all resident, so they can wait for each other.
struct Team {
    u32 size;
    u32* arrivals;  // Zero at the start, and used by this team alone.
    u64* latch = nullptr;
    u32 expected = 0;

    DEVICE void sync() {
        __syncthreads();
        if (size == 1) return;
        expected += size;
        if (thread_index() == 0) {
            increment_release(arrivals);
            while (load_acquire(arrivals) < expected) {
            }
            if (latch && expected == size && blockIdx.x == 0) *latch = 0;
        }
        __syncthreads();
    }

    // This block's part of `count` things.
    DEVICE Range split(u32 count) const {
        u32 each = divide_up(count, size), begin = min(count, blockIdx.x * each);
        return {begin, min(count, begin + each)};
    }

    // The same, cut at multiples of 32.
    DEVICE Range share(u32 count) const {
        Range words = split(divide_up(count, 32));
        return {min(count, words.begin * 32), min(count, words.end * 32)};
    }

    DEVICE u32 largest_share(u32 count) const { return divide_up(divide_up(count, 32), size) * 32; }
};

// Lets the blocks meet in memory that nobody cleared, which saves the host a memset for each launch.
//
// Block 0 clears the counters and sets the latch to a random `password`, which stale data will not match. The first
// `sync` resets it for the next launch, so every block must get that far.
struct MeetingPoint {
    u64 latch;
    u32 arrivals[4];  // For up to four teams. The whole grid has the first.

    // What block 0 wrote before this, every block sees after it.
    DEVICE Team assemble(u64 password) {
        __syncthreads();
        if (gridDim.x > 1 && thread_index() == 0) {
            if (blockIdx.x == 0) {
                for (u32& counter : arrivals) counter = 0;
                store_release(&latch, password);
            }
            while (blockIdx.x != 0 && load_acquire(&latch) != password) {
            }
        }
        __syncthreads();
        return {gridDim.x, &arrivals[0], &latch};
    }
};
