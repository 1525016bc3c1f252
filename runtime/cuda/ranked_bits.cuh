// A bitmap that knows how many bits are set before any position. It is how every kernel here compacts in order.
#pragma once
#include "team.cuh"

struct RankedBits {
    uint2* words;  // x: 32 bits. y: the set bits in all earlier words.

    DEVICE bool test(u32 position) const { return words[position / 32].x >> (position % 32) & 1; }

    DEVICE u32 rank(u32 position) const {
        uint2 word = words[position / 32];
        return word.y + __popc(word.x & low_bits(position % 32));
    }

    DEVICE u32 rank_through(u32 position) const {
        uint2 word = words[position / 32];
        return word.y + __popc(word.x << (31 - position % 32));
    }

    // Sets this block's share of the bits to `decide(fetch(position))`. The two are apart to keep loads in flight.
    template <class Fetch, class Decide> DEVICE void mark(const Team& team, u32 length, Fetch fetch, Decide decide) {
        constexpr int DEPTH = 8;
        Range own = team.share(length);
        for (u32 base = own.begin + warp_index() * 32; base < own.end; base += DEPTH * THREADS) {
            decltype(fetch(0)) fetched[DEPTH];
#pragma unroll
            for (int step = 0; step < DEPTH; ++step)
                fetched[step] = fetch(min(base + step * THREADS + lane_index(), own.end - 1));
#pragma unroll
            for (int step = 0; step < DEPTH; ++step) {
                u32 position = base + step * THREADS + lane_index();
                u32 bits = __ballot_sync(ALL_LANES, position < own.end && decide(fetched[step]));
                if (lane_index() == 0 && position < own.end) words[position / 32].x = bits;
            }
        }
        __syncthreads();
    }

    // Fills in the ranks of this block's share and returns the number of set bits in all. Synchronises the team once,
    // before the ranks are written. `block_totals` has a slot per block.
    DEVICE u32 count(Team& team, u32 length, u32* block_totals) {
        Range own = team.split(divide_up(length, 32));
        u32 before = 0, total = 0;
        if (team.size > 1) {
            for (u32 word = own.begin + thread_index(); word < own.end; word += THREADS) total += __popc(words[word].x);
            total = block_scan(total).total;
            if (thread_index() == 0) block_totals[blockIdx.x] = total;
            team.sync();
            u32 theirs = thread_index() < team.size ? block_totals[thread_index()] : 0;
            before = block_scan(thread_index() < blockIdx.x ? theirs : 0).total;
            total = block_scan(theirs).total;
        }
        for (u32 base = own.begin; base < own.end; base += THREADS) {
            u32 word = base + thread_index();
            Scan scan = block_scan(word < own.end ? __popc(words[word].x) : 0);
            if (word < own.end) words[word].y = before + scan.before;
            before += scan.total;
        }
        __syncthreads();
        return team.size > 1 ? total : before;
    }

    // Calls `visit(position, rank)` for each set bit in this block's share.
    template <class Visit> DEVICE void for_each(const Team& team, u32 length, Visit visit) const {
        Range own = team.split(divide_up(length, 32));
        for (u32 base = own.begin + warp_index(); base < own.end; base += THREADS) {
            u32 index = base + lane_index() * WARPS;
            uint2 word = index < own.end ? words[index] : make_uint2(0, 0);
            for (u32 busy = __ballot_sync(ALL_LANES, word.x != 0); busy != 0; busy &= busy - 1) {
                int holder = __ffs(busy) - 1;
                u32 bits = __shfl_sync(ALL_LANES, word.x, holder), before = __shfl_sync(ALL_LANES, word.y, holder);
                if (bits >> lane_index() & 1)
                    visit((base + holder * WARPS) * 32 + lane_index(), before + __popc(bits & low_bits(lane_index())));
            }
        }
    }
};
