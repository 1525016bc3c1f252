// A stable, least-significant-digit radix sort of (key, position) pairs, inside one cooperative launch.
//
// Each block owns a contiguous share of the input. In a pass the blocks count their digits, exchange the counts, then
// reorder a tile at a time in shared memory, so that what they write to each digit's run is contiguous.
#pragma once
#include "team.cuh"

constexpr int RADIX_BITS = 8;
constexpr int RADIX = 1 << RADIX_BITS;
constexpr int SORT_ITEMS = 8;
constexpr int SORT_TILE = SORT_ITEMS * THREADS;
// Counts are also summed by groups of blocks, so that a block reads about 2 sqrt(blocks) rows and not all of them.
constexpr int GROUP_BLOCKS = 16;

// Starts cleared. Passes alternate between the halves.
struct GroupCounts {
    u32 counts[2][MAX_BLOCKS / GROUP_BLOCKS][RADIX];
};

template <class Key> struct SortTile {
    u16 warp_counts[WARPS][RADIX];
    u32 per_digit[RADIX];
    Key keys[SORT_TILE];
    u32 positions[SORT_TILE];
};

// One of the two buffers that passes alternate between. Like any source of a pass, it fetches first and makes the key
// later, which lets a thread's loads overlap.
template <class Key> struct Pairs {
    Key* keys;
    u32* positions;

    DEVICE Key fetch(u32 index) const { return keys[index]; }
    DEVICE Key key(Key fetched) const { return fetched; }
    DEVICE u32 position(u32 index) const { return positions[index]; }
    DEVICE void expect(u32 index) const {
        prefetch(keys + index);
        prefetch(positions + index);
    }
};

// Sorts by `bits` bits of `key - lowest`, from bit `shift` up. The result is in side 0.
template <class Key> struct RadixSort {
    u32 length;
    Key lowest;
    int shift, bits;
    Pairs<Key> side_0;
    u32 side_stride;  // Elements from side 0 to side 1.
    GroupCounts& groups;
    u32* block_counts;  // RADIX per block.

    DEVICE int passes() const { return max(1, (bits + RADIX_BITS - 1) / RADIX_BITS); }

    // Where `pass` expects its input.
    DEVICE Pairs<Key> before(int pass) const {
        u64 offset = (passes() - pass) % 2 ? side_stride : 0;
        return {side_0.keys + offset, side_0.positions + offset};
    }

    // The team must synchronise between this and any use of the result.
    DEVICE void run_from(Team& team, int first_pass) const {
        for (int pass = first_pass; pass < passes(); ++pass) {
            if (pass > 0) team.sync();
            run_pass(team, pass, before(pass));
        }
    }

    template <class Source> DEVICE void run_pass(Team& team, int pass, Source source) const {
        SortTile<Key>& tile = dynamic_shared<SortTile<Key>>();
        Range own = team.share(length);
        bool one_tile = team.largest_share(length) <= SORT_TILE;
        u32 next = 0;  // Where this block's next key with digit `threadIdx.x` goes.
        if (!one_tile || own.begin == own.end) next = exchange(team, pass, count_digits(tile, pass, source, own));

        Pairs<Key> target = before(pass + 1);
        for (u32 begin = own.begin; begin < own.end; begin += SORT_TILE) {
            u32 size = min(own.end - begin, (u32)SORT_TILE), ahead = begin + SORT_TILE + threadIdx.x * SORT_ITEMS;
            if (ahead < own.end) source.expect(ahead);
            Range run = reorder(tile, pass, source, begin, size);
            if (one_tile) next = exchange(team, pass, run.end - run.begin);
            if (threadIdx.x < RADIX) tile.per_digit[threadIdx.x] = next - run.begin;
            next += run.end - run.begin;
            __syncthreads();
#pragma unroll
            for (int item = 0; item < SORT_ITEMS; ++item) {
                u32 index = item * THREADS + threadIdx.x;
                if (index < size) {
                    Key key = tile.keys[index];
                    u32 destination = tile.per_digit[digit(key, pass)] + index;
                    target.keys[destination] = key;
                    target.positions[destination] = tile.positions[index];
                }
            }
        }
    }

    DEVICE u32 digit(Key key, int pass) const { return u32((key - lowest) >> (shift + pass * RADIX_BITS)) % RADIX; }

    // How often digit `threadIdx.x` occurs in `own`.
    template <class Source> DEVICE u32 count_digits(SortTile<Key>& tile, int pass, Source source, Range own) const {
        constexpr int DEPTH = 64 / sizeof(Key);
        if (threadIdx.x < RADIX) tile.per_digit[threadIdx.x] = 0;
        __syncthreads();
        for (u32 base = own.begin + threadIdx.x; base < own.end; base += DEPTH * THREADS) {
            Key fetched[DEPTH];
#pragma unroll
            for (int step = 0; step < DEPTH; ++step) fetched[step] = source.fetch(min(base + step * THREADS, own.end - 1));
#pragma unroll
            for (int step = 0; step < DEPTH; ++step)
                if (base + step * THREADS < own.end) atomicAdd(&tile.per_digit[digit(source.key(fetched[step]), pass)], 1);
        }
        __syncthreads();
        return threadIdx.x < RADIX ? tile.per_digit[threadIdx.x] : 0;
    }

    // Takes this block's count of digit `threadIdx.x`, and returns where the first of those keys goes.
    DEVICE u32 exchange(Team& team, int pass, u32 count) const {
        if (team.size == 1) return block_scan(count).before;
        u32 group = blockIdx.x / GROUP_BLOCKS, earlier = 0, total = 0;
        if (threadIdx.x < RADIX) {
            block_counts[blockIdx.x * RADIX + threadIdx.x] = count;
            if (count != 0) atomicAdd(&groups.counts[pass % 2][group][threadIdx.x], count);
        }
        team.sync();
        if (threadIdx.x < RADIX) {
#pragma unroll
            for (u32 other = 0; other < GROUP_BLOCKS - 1; ++other)
                if (other < blockIdx.x % GROUP_BLOCKS)
                    earlier += block_counts[(group * GROUP_BLOCKS + other) * RADIX + threadIdx.x];
#pragma unroll
            for (u32 other = 0; other < MAX_BLOCKS / GROUP_BLOCKS; ++other) {
                u32 theirs = other * GROUP_BLOCKS < team.size ? groups.counts[pass % 2][other][threadIdx.x] : 0;
                total += theirs;
                if (other < group) earlier += theirs;
            }
            if (blockIdx.x % GROUP_BLOCKS == 0) groups.counts[(pass + 1) % 2][group][threadIdx.x] = 0;
        }
        return block_scan(total).before + earlier;
    }

    // Sorts `size` pairs by digit into `tile`, and returns the run of digit `threadIdx.x` there.
    template <class Source> DEVICE Range reorder(SortTile<Key>& tile, int pass, Source source, u32 begin, u32 size) const {
        // Each warp takes consecutive pairs, so ranking by (warp, item, lane) is stable.
        int items = divide_up(size, THREADS);
        u32 first = warp_index() * items * 32 + lane_index();
        Key keys[SORT_ITEMS];
        u32 positions[SORT_ITEMS], slots[SORT_ITEMS];
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; ++item) {
            u32 index = begin + min(first + item * 32, size - 1);
            keys[item] = source.fetch(index);
            positions[item] = source.position(index);
        }

        u16* counts = tile.warp_counts[warp_index()];
        reinterpret_cast<uint4*>(counts)[lane_index()] = make_uint4(0, 0, 0, 0);
        static_assert(RADIX * sizeof(u16) == 32 * sizeof(uint4), "one store per lane clears a warp's counts");
        __syncwarp();
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; ++item) {
            if (item >= items) break;
            keys[item] = source.key(keys[item]);
            bool present = first + item * 32 < size;
            u32 value = digit(keys[item], pass), peers = __ballot_sync(ALL_LANES, present);
#pragma unroll
            for (int bit = 0; bit < RADIX_BITS; ++bit) peers &= lanes_that_agree(value, 1u << bit);
            u32 earlier = counts[value], lower_peers = __popc(peers & low_bits(lane_index()));
            __syncwarp();
            if (present && lower_peers == 0) counts[value] = earlier + __popc(peers);
            __syncwarp();
            slots[item] = earlier + lower_peers;
        }
        __syncthreads();

        u32 total = 0;
        if (threadIdx.x < RADIX) {
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) total += tile.warp_counts[warp][threadIdx.x];
        }
        u32 start = block_scan(total).before;
        if (threadIdx.x < RADIX) {
            u32 running = start;
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) {
                u32 count = tile.warp_counts[warp][threadIdx.x];
                tile.warp_counts[warp][threadIdx.x] = running;
                running += count;
            }
        }
        __syncthreads();
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; ++item) {
            if (item < items && first + item * 32 < size) {
                u32 slot = counts[digit(keys[item], pass)] + slots[item];
                tile.keys[slot] = keys[item];
                tile.positions[slot] = positions[item];
            }
        }
        return {start, start + total};
    }
};
