// A stable, least-significant-digit radix sort of (key, position) pairs, inside one cooperative launch.
//
// In a pass the blocks count their digits, exchange the counts, then reorder a tile at a time in shared memory, so that
// what they write to each digit's run is contiguous.
#pragma once
#include "team.cuh"

constexpr int RADIX_BITS = 8;
constexpr int RADIX = 256;
constexpr int SORT_TILE = 4096;
constexpr int SORT_ITEMS = SORT_TILE / THREADS;
static_assert(RADIX == 1 << RADIX_BITS, "");
// Counts are also summed by groups of blocks, so that a block reads about 2 sqrt(blocks) rows and not all of them.
constexpr int GROUP_BLOCKS = 16;

// Tiles whose digits a block counts between two barriers.
constexpr int COUNTED_TILES = 16;

// How often each digit occurs in each block, and in each group of blocks. Passes alternate between the two `groups`.
struct DigitCounts {
    u32 groups[2][MAX_BLOCKS / GROUP_BLOCKS][RADIX];
    u32 blocks[MAX_BLOCKS][RADIX];

    // By the whole grid, at least one barrier before the first pass.
    DEVICE void clear() {
        if (blockIdx.x % GROUP_BLOCKS == 0 && thread_index() < RADIX) groups[0][blockIdx.x / GROUP_BLOCKS][thread_index()] = 0;
    }
};

template <class Key> struct SortTile {
    u16 warp_counts[WARPS][RADIX];
    u32 per_digit[RADIX];
    Key keys[SORT_TILE];
    union {
        u32 positions[SORT_TILE];
        u32 tile_counts[COUNTED_TILES][RADIX];
    };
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
    DigitCounts& counts;
    u32* tile_starts;  // RADIX per tile: where its first key with each digit goes.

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
        // With a tile each, the blocks get their counts from reordering it.
        if (team.largest_share(length) <= SORT_TILE) {
            Range own = team.share(length), run = {0, 0};
            if (own.begin < own.end) run = reorder(tile, pass, source, own.begin, own.end - own.begin);
            u32 start = exchange(team, pass, run.end - run.begin);
            return write_runs(tile, pass, start - run.begin, own.end - own.begin);
        }
        // With more, they take the tiles in turn: writes close in time are then close in memory, which DRAM needs.
        locate_tiles(team, tile, pass, source);
        for (u32 begin = blockIdx.x * SORT_TILE; begin < length; begin += team.size * SORT_TILE) {
            u32 size = min(length - begin, (u32)SORT_TILE);
            u32 ahead = begin + team.size * SORT_TILE + thread_index() * SORT_ITEMS;
            if (ahead < length) source.expect(ahead);
            u32 start = tile_starts[begin / SORT_TILE * RADIX + thread_index() % RADIX];
            write_runs(tile, pass, start - reorder(tile, pass, source, begin, size).begin, size);
        }
    }

    // Copies out a reordered tile. The run of digit `thread_index()` moves by `offset`.
    DEVICE void write_runs(SortTile<Key>& tile, int pass, u32 offset, u32 size) const {
        Pairs<Key> target = before(pass + 1);
        if (thread_index() < RADIX) tile.per_digit[thread_index()] = offset;
        __syncthreads();
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; ++item) {
            u32 index = item * THREADS + thread_index();
            if (index < size) {
                Key key = tile.keys[index];
                u32 destination = tile.per_digit[digit(key, pass)] + index;
                target.keys[destination] = key;
                target.positions[destination] = tile.positions[index];
            }
        }
    }

    DEVICE u32 digit(Key key, int pass) const { return u32((key - lowest) >> (shift + pass * RADIX_BITS)) % RADIX; }

    // Fills in `tile_starts`.
    template <class Source> DEVICE void locate_tiles(Team& team, SortTile<Key>& tile, int pass, Source source) const {
        Range own = team.split(divide_up(length, SORT_TILE));
        u32 total = 0;
        for (u32 first = own.begin; first < own.end; first += COUNTED_TILES) {
            u32 tiles = min(own.end - first, (u32)COUNTED_TILES);
            count_digits(tile, pass, source, first * SORT_TILE, min((first + tiles) * SORT_TILE, length));
            for (u32 index = 0; index < tiles && thread_index() < RADIX; ++index) {
                tile_starts[(first + index) * RADIX + thread_index()] = total;
                total += tile.tile_counts[index][thread_index()];
            }
            __syncthreads();
        }
        u32 start = exchange(team, pass, total);
        for (u32 index = own.begin; index < own.end && thread_index() < RADIX; ++index)
            atomicAdd(&tile_starts[index * RADIX + thread_index()], start);  // Unlike +=, this does not wait.
        team.sync();
    }

    template <class Source> DEVICE void count_digits(SortTile<Key>& tile, int pass, Source source, u32 begin, u32 end) const {
        constexpr int DEPTH = 64 / sizeof(Key);
        for (u32 index = thread_index(); index < COUNTED_TILES * RADIX; index += THREADS)
            tile.tile_counts[index / RADIX][index % RADIX] = 0;
        __syncthreads();
        for (u32 base = begin + thread_index(); base < end; base += DEPTH * THREADS) {
            Key fetched[DEPTH];
#pragma unroll
            for (int step = 0; step < DEPTH; ++step) fetched[step] = source.fetch(min(base + step * THREADS, end - 1));
#pragma unroll
            for (int step = 0; step < DEPTH; ++step) {
                u32* row = tile.tile_counts[(base - begin) / SORT_TILE + step / SORT_ITEMS];
                if (base + step * THREADS < end) atomicAdd(&row[digit(source.key(fetched[step]), pass)], 1);
            }
        }
        __syncthreads();
    }

    // Takes this block's count of digit `thread_index()`, and returns where the first of those keys goes.
    DEVICE u32 exchange(Team& team, int pass, u32 count) const {
        if (team.size == 1) return block_scan(count).before;
        u32 group = blockIdx.x / GROUP_BLOCKS, earlier = 0, total = 0;
        if (thread_index() < RADIX) {
            counts.blocks[blockIdx.x][thread_index()] = count;
            if (count != 0) atomicAdd(&counts.groups[pass % 2][group][thread_index()], count);
        }
        team.sync();
        if (thread_index() < RADIX) {
#pragma unroll
            for (u32 other = 0; other < GROUP_BLOCKS - 1; ++other)
                if (other < blockIdx.x % GROUP_BLOCKS) earlier += counts.blocks[group * GROUP_BLOCKS + other][thread_index()];
#pragma unroll
            for (u32 other = 0; other < MAX_BLOCKS / GROUP_BLOCKS; ++other) {
                u32 theirs = other * GROUP_BLOCKS < team.size ? counts.groups[pass % 2][other][thread_index()] : 0;
                total += theirs;
                if (other < group) earlier += theirs;
            }
            if (blockIdx.x % GROUP_BLOCKS == 0) counts.groups[(pass + 1) % 2][group][thread_index()] = 0;
        }
        return block_scan(total).before + earlier;
    }

    // Sorts `size` pairs by digit into `tile`, and returns the run of digit `thread_index()` there.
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

        u16* own_counts = tile.warp_counts[warp_index()];
        reinterpret_cast<uint4*>(own_counts)[lane_index()] = make_uint4(0, 0, 0, 0);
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
            u32 earlier = own_counts[value], lower_peers = __popc(peers & low_bits(lane_index()));
            __syncwarp();
            if (present && lower_peers == 0) own_counts[value] = earlier + __popc(peers);
            __syncwarp();
            slots[item] = earlier + lower_peers;
        }
        __syncthreads();

        u32 total = 0;
        if (thread_index() < RADIX) {
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) total += tile.warp_counts[warp][thread_index()];
        }
        u32 start = block_scan(total).before;
        if (thread_index() < RADIX) {
            u32 running = start;
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) {
                u32 count = tile.warp_counts[warp][thread_index()];
                tile.warp_counts[warp][thread_index()] = running;
                running += count;
            }
        }
        __syncthreads();
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; ++item) {
            if (item < items && first + item * 32 < size) {
                u32 slot = own_counts[digit(keys[item], pass)] + slots[item];
                tile.keys[slot] = keys[item];
                tile.positions[slot] = positions[item];
            }
        }
        return {start, start + total};
    }
};
