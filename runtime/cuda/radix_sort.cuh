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
// A block's whole share may make one larger tile, as far as shared memory allows: a second tile has a cost of its own.
template <class Key> constexpr int SHARE_TILE = sizeof(Key) == 4 ? SORT_TILE * 3 / 2 : SORT_TILE;
static_assert(RADIX == 1 << RADIX_BITS && THREADS == 2 * RADIX, "");
// Counts are also summed by groups of blocks, so that a block reads about 2 sqrt(blocks) rows and not all of them.
constexpr int GROUP_BLOCKS = 16;

// Tiles whose digits a block counts between two barriers.
constexpr int COUNTED_TILES = 16;

// How often each digit occurs in each block, and in each group of blocks. Passes alternate between the two `groups`.
struct DigitCounts {
    u32 groups[2][MAX_BLOCKS / GROUP_BLOCKS][RADIX];
    u32 blocks[MAX_BLOCKS][RADIX];
    u32 tiles_taken;

    // By block 0, before the others meet it.
    DEVICE void clear() {
        if (blockIdx.x != 0) return;
        for (u32 index = thread_index(); index < divide_up(gridDim.x, GROUP_BLOCKS) * RADIX; index += THREADS)
            groups[0][index / RADIX][index % RADIX] = 0;
    }
};

template <class Key> struct alignas(16) SortTile {
    u16 warp_counts[WARPS][RADIX];
    u32 per_digit[RADIX];
    u32 next_tile;
    Key keys[SHARE_TILE<Key>];
    union {
        u32 positions[SHARE_TILE<Key>];
        u32 tile_counts[COUNTED_TILES][RADIX];
    };
};

// One of the two buffers that passes alternate between. Like any source of a pass, it fetches first and makes the key
// later, which lets a thread's loads overlap.
template <class Key> struct Pairs {
    Key* keys;
    u32* positions;

    DEVICE Key fetch(u32 index, u32 past = 0) const { return (keys + index)[past]; }
    DEVICE Key key(Key fetched) const { return fetched; }
    DEVICE u32 position(u32 index, u32 past = 0) const { return (positions + index)[past]; }
    DEVICE void expect(u32 index) const {
        prefetch(keys + index);
        prefetch(positions + index);
    }
};

// What one pass sorts by.
template <class Key> struct Digit {
    Key lowest;
    int shift;

    DEVICE u32 of(Key key) const { return u32((key - lowest) >> shift) % RADIX; }
};

// Sorts by `bits` bits of `key - lowest`, from bit `shift` up. The result is in side `final_side`.
template <class Key> struct RadixSort {
    u32 length;
    Key lowest;
    int shift, bits;
    Pairs<Key> side_0;
    u32 side_stride;  // Elements from side 0 to side 1.
    DigitCounts* counts;
    u32* tile_starts;  // RADIX per tile: where its first key with each digit goes.
    int final_side;

    DEVICE int passes() const { return max(1, (bits + RADIX_BITS - 1) / RADIX_BITS); }

    static constexpr __device__ int most_items(bool full) { return full ? SORT_ITEMS : SHARE_TILE<Key> / THREADS; }

    // Where `pass` expects its input.
    DEVICE Pairs<Key> before(int pass) const {
        u64 offset = (passes() - pass + final_side) % 2 ? side_stride : 0;
        return {in_global_memory(side_0.keys + offset), in_global_memory(side_0.positions + offset)};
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
        // With at most two tiles each, blocks keep to equal shares, which saves a barrier.
        bool by_shares = team.largest_share(length) <= 2 * SHARE_TILE<Key>;
        Range own = by_shares ? team.share(length) : move_full_tiles(team, tile, pass, source);
        if (!by_shares && own.begin == own.end) return;
        // The first tile's counts come from reordering it.
        u32 begin = own.begin, start = 0, second = 0;
        if (begin + SHARE_TILE<Key> < own.end) {
            count_digits(tile, pass, source, begin + SHARE_TILE<Key>, own.end);
            if (thread_index() < RADIX)
                second = tile.tile_counts[0][thread_index()] + tile.tile_counts[1][thread_index()];
        }
        do {
            u32 size = min(own.end - begin, (u32)SHARE_TILE<Key>);
            Range run = size ? reorder<false>(tile, pass, source, begin, size) : Range{0, 0};
            if (begin == own.begin)
                start = by_shares ? exchange(team, tile, pass, run.end - run.begin + second)
                                  : tile_start(length / SORT_TILE);
            write_runs<false>(tile, pass, start - run.begin, size);
            start += run.end - run.begin;
            begin += size;
        } while (begin < own.end);
    }

    // Blocks take the tiles in order, so that writes close in time are close in memory, which DRAM needs. Returns the
    // partial tile at the end to the block whose turn it is.
    template <class Source>
    DEVICE Range move_full_tiles(Team& team, SortTile<Key>& tile, int pass, Source source) const {
        locate_tiles(team, tile, pass, source);
        u32 index = blockIdx.x;
        for (; index < length / SORT_TILE; index = tile.next_tile) {
            u32 ahead = (index + team.size) * SORT_TILE + thread_index() * SORT_ITEMS;
            if (ahead < length) source.expect(ahead);
            u32 next = thread_index() == 0 ? atomicAdd(&in_global_memory(counts)->tiles_taken, 1) : 0;
            u32 start = tile_start(index);
            Range run = reorder<true>(tile, pass, source, index * SORT_TILE, SORT_TILE);
            if (thread_index() == 0) tile.next_tile = next;
            write_runs<true>(tile, pass, start - run.begin, SORT_TILE);
        }
        return {min(index * SORT_TILE, length), length};
    }

    DEVICE u32& tile_start(u32 index) const {
        return in_global_memory(tile_starts)[index * RADIX + thread_index() % RADIX];
    }

    // Copies out a reordered tile. The run of digit `thread_index()` moves by `offset`.
    template <bool FULL> DEVICE void write_runs(SortTile<Key>& tile, int pass, u32 offset, u32 size) const {
        Pairs<Key> target = before(pass + 1);
        Digit<Key> digit = digit_of(pass);
        u32 thread = thread_index();
        if (thread < RADIX) tile.per_digit[thread] = offset;
        __syncthreads();
#pragma unroll
        for (int item = 0; item < most_items(FULL); ++item) {
            u32 index = item * THREADS + thread;
            if (!FULL && item % 2 == 0 && index >= size) break;  // Two items' reads overlap.
            Key key = tile.keys[index];
            u32 position = tile.positions[index], destination = tile.per_digit[digit.of(key)] + index;
            if (FULL || index < size) target.keys[destination] = key, target.positions[destination] = position;
        }
    }

    DEVICE Digit<Key> digit_of(int pass) const { return {lowest, shift + pass * RADIX_BITS}; }

    // Fills in `tile_starts`.
    template <class Source> DEVICE void locate_tiles(Team& team, SortTile<Key>& tile, int pass, Source source) const {
        Range own = team.split(divide_up(length, SORT_TILE));
        u32 total = 0;
        for (u32 first = own.begin; first < own.end; first += COUNTED_TILES) {
            u32 tiles = min(own.end - first, (u32)COUNTED_TILES);
            count_digits(tile, pass, source, first * SORT_TILE, min((first + tiles) * SORT_TILE, length));
            for (u32 index = 0; index < tiles && thread_index() < RADIX; ++index) {
                tile_start(first + index) = total;
                total += tile.tile_counts[index][thread_index()];
            }
            __syncthreads();
        }
        u32 start = exchange(team, tile, pass, total);
        for (u32 index = own.begin; index < own.end && thread_index() < RADIX; ++index)
            atomicAdd(&tile_start(index), start);  // Unlike +=, this does not wait.
        if (grid_thread() == 0) counts->tiles_taken = team.size;
        team.sync();
    }

    template <class Source>
    DEVICE void count_digits(SortTile<Key>& tile, int pass, Source source, u32 begin, u32 end) const {
        constexpr int DEPTH = 64 / sizeof(Key);
        Digit<Key> digit = digit_of(pass);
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
                if (base + step * THREADS < end) atomicAdd(&row[digit.of(source.key(fetched[step]))], 1);
            }
        }
        __syncthreads();
    }

    // Takes this block's count of digit `thread_index()`, and returns where the first of those keys goes.
    DEVICE u32 exchange(Team& team, SortTile<Key>& tile, int pass, u32 count) const {
        if (team.size == 1) return block_scan(count).before;
        DigitCounts& all = *in_global_memory(counts);
        u32 group = blockIdx.x / GROUP_BLOCKS, digit = thread_index() % RADIX, earlier = 0, total = 0;
        bool owns_digit = thread_index() < RADIX;
        if (owns_digit) {
            all.blocks[blockIdx.x][digit] = count;
            if (count != 0) atomicAdd(&all.groups[pass % 2][group][digit], count);
        }
        team.sync();
        // One half of the threads sums the groups, and the other the earlier blocks of this group.
        const u32* column = owns_digit ? &all.groups[pass % 2][0][digit] : &all.blocks[group * GROUP_BLOCKS][digit];
        u32 rows = owns_digit ? divide_up(team.size, GROUP_BLOCKS) : blockIdx.x % GROUP_BLOCKS;
        constexpr int DEPTH = 18;  // The groups of 288 blocks in one step.
#pragma unroll 1
        for (u32 first = 0; first < rows; first += DEPTH) {
            u32 theirs[DEPTH];
#pragma unroll
            for (int step = 0; step < DEPTH; ++step)
                theirs[step] = first + step < rows ? (column + first * RADIX)[step * RADIX] : 0;
#pragma unroll
            for (int step = 0; step < DEPTH; ++step) {
                total += theirs[step];
                if (first + step < group) earlier += theirs[step];
            }
        }
        if (!owns_digit) tile.per_digit[digit] = total;
        else if (blockIdx.x % GROUP_BLOCKS == 0) all.groups[(pass + 1) % 2][group][digit] = 0;
        earlier += block_scan(owns_digit ? total : 0).before;
        return owns_digit ? earlier + tile.per_digit[digit] : 0;
    }

    // Sorts `size` pairs by digit into `tile`, and returns the run of digit `thread_index()` there.
    // A FULL tile needs no bounds checks, which are a third of the instructions.
    template <bool FULL, class Source>
    DEVICE Range reorder(SortTile<Key>& tile, int pass, Source source, u32 begin, u32 size) const {
        // Each warp takes consecutive pairs, so ranking by (warp, item, lane) is stable.
        constexpr int ITEMS = most_items(FULL);
        Digit<Key> digit = digit_of(pass);
        int items = FULL ? ITEMS : divide_up(size, THREADS);
        u32 thread = thread_index(), lane = thread % 32, first = thread / 32 * items * 32 + lane;
        Key keys[ITEMS];
        u32 positions[ITEMS], slots[ITEMS / 2] = {};  // Two slots to a register.
        auto index_of = [&](int item) { return begin + (FULL ? first : min(first + item * 32, size - 1)); };
#pragma unroll
        for (int item = 0; item < ITEMS; ++item)
            keys[item] = item < items ? source.fetch(index_of(item), FULL ? item * 32 : 0) : 0;

        u16* own_counts = tile.warp_counts[thread / 32];
        reinterpret_cast<uint4*>(own_counts)[lane] = make_uint4(0, 0, 0, 0);
        static_assert(RADIX * sizeof(u16) == 32 * sizeof(uint4), "one store per lane clears a warp's counts");
        __syncwarp();
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            if (item >= items) break;
            keys[item] = source.key(keys[item]);
            bool present = FULL || first + item * 32 < size;
            u32 value = digit.of(keys[item]), peers = FULL ? ALL_LANES : __ballot_sync(ALL_LANES, present);
#pragma unroll
            for (int bit = 0; bit < RADIX_BITS; ++bit) peers &= lanes_that_agree(value, 1u << bit);
            u32 slot = own_counts[value] + __popc(peers & low_bits(lane));
            slots[item / 2] |= slot << item % 2 * 16;
            __syncwarp();
            if (peers >> lane == 1) own_counts[value] = slot + 1;  // The last of the peers.
            __syncwarp();
        }
        // Not sooner, to spare the registers.
#pragma unroll
        for (int item = 0; item < ITEMS; ++item)
            positions[item] = item < items ? source.position(index_of(item), FULL ? item * 32 : 0) : 0;
        __syncthreads();

        Range run = start_runs(tile);
        digit = digit_of(pass);  // Read again, to spare the registers.
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            if (!FULL && (item >= items || first + item * 32 >= size)) break;
            u32 slot = own_counts[digit.of(keys[item])] + u16(slots[item / 2] >> item % 2 * 16);
            tile.keys[slot] = keys[item];
            tile.positions[slot] = positions[item];
        }
        return run;
    }

    // Turns each warp's counts into where its keys start, and returns the run of digit `thread_index()`.
    static DEVICE Range start_runs(SortTile<Key>& tile) {
        u32 thread = thread_index(), total = 0;
        if (thread < RADIX) {
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) total += tile.warp_counts[warp][thread];
        }
        u32 start = block_scan(total).before;
        if (thread < RADIX) {
            u32 running = start;
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) {
                u32 count = tile.warp_counts[warp][thread];
                tile.warp_counts[warp][thread] = running;
                running += count;
            }
        }
        __syncthreads();
        return {start, start + total};
    }
};
