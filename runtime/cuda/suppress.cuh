// Greedy suppression over candidates that are sorted by segment, a (batch, class) pair, and then by score.
//
// A block settles one tile of candidates. It tests them against the boxes that earlier tiles of the same segment kept,
// as those tiles publish them, then against each other. No matrix of all pairs is ever stored.
#pragma once
#include "team.cuh"

constexpr int NMS_TILE = 128;
constexpr int TILE_WORDS = NMS_TILE / 32;
// Every warp holds the whole tile, TILE_WORDS boxes to a lane, and tests it against its own few boxes of another.
constexpr int SOURCES = NMS_TILE / WARPS;
static_assert(SOURCES == 8 && TILE_WORDS == 4, "a lane's results are a byte for each of its boxes, in one word");
constexpr u64 PUBLISHED = 1ull << 32;

// For floats that are not negative, whatever the flush-to-zero mode. NaN is greater than nothing.
DEVICE bool ieee_greater(float a, float b) {
    return __float_as_int(a) > __float_as_int(b) && __float_as_int(a) <= 0x7f800000;
}

// Low corner in x and y, high corner in z and w.
DEVICE float side_x(float4 a, float4 b) { return ieee_sub(ieee_min(a.z, b.z), ieee_max(a.x, b.x)); }
DEVICE float side_y(float4 a, float4 b) { return ieee_sub(ieee_min(a.w, b.w), ieee_max(a.y, b.y)); }
DEVICE float area(float4 box) { return ieee_mul(ieee_sub(box.z, box.x), ieee_sub(box.w, box.y)); }

struct IouTest {
    float threshold;

    // IoU > t means intersection > t / (1 + t) * (sum of the areas). A box's `bar` is a little under its part of that,
    // so that few pairs get as far as the division.
    DEVICE float bar(float4 box) const { return fmaxf(0.999f * threshold / (1 + threshold) * area(box) - 2e-38f, 0); }

    static DEVICE bool may_exceed(float4 a, float4 b, float bars) {
        return __float_as_int(ieee_mul(ieee_max(side_x(a, b), 0), side_y(a, b))) > __float_as_int(bars);
    }

    DEVICE bool exceeds(float4 a, float4 b) const {
        float x = side_x(a, b), y = side_y(a, b), intersection = ieee_mul(x, y);
        if (!ieee_greater(x, 0) || !ieee_greater(y, 0)) return false;
        return ieee_greater(ieee_div(intersection, ieee_sub(ieee_add(area(a), area(b)), intersection)), threshold);
    }
};

struct TileShared {
    alignas(16) u8 suppressors[NMS_TILE][WARPS];  // For each box, a bit for each earlier one that would suppress it.
    u32 suppressed[WARPS][TILE_WORDS];            // By earlier tiles, as each warp saw it.
};

struct Suppression {
    u32 candidates, limit;
    IouTest iou;
    const float4* corners;
    const u32* segment_starts;  // For each candidate, the index of its segment's first.
    u64* published;             // TILE_WORDS per tile, cleared: what it kept of its last segment.
    uint2* kept;

    // A lane's boxes: `32 * word + lane` within the tile.
    struct Own {
        u32 begin;
        float4 boxes[TILE_WORDS];
        float bars[TILE_WORDS];
        int starts[TILE_WORDS];  // Relative to `begin`. Negative for a segment that began in an earlier tile.
    };

    // Tiles wait only for lower ones, and every block is resident and goes upwards, so the lowest can always go on.
    DEVICE void run(const Team& team) const {
        __shared__ TileShared shared;
        for (u32 tile = blockIdx.x; tile < divide_up(candidates, NMS_TILE); tile += team.size) {
            Own own = load(tile);
            int head_start = __shfl_sync(ALL_LANES, own.starts[0], 0);
            bool only_continues = __shfl_sync(ALL_LANES, own.starts[TILE_WORDS - 1], 31) < 0;
            find_suppressors(shared, own);
            __syncthreads();
            // A last segment that begins here depends on no other tile, so its followers need not wait for any.
            if (warp_index() == 0 && !only_continues) settle(shared, own, false, 0, true);
            if (head_start < 0) {
                u32 kept_before = test_against_earlier(shared, own, own.begin + head_start);
                __syncthreads();
                if (warp_index() == 0) settle(shared, own, true, kept_before, only_continues);
            }
            __syncthreads();
        }
    }

    DEVICE Own load(u32 tile) const {
        Own own;
        own.begin = tile * NMS_TILE;
#pragma unroll
        for (int word = 0; word < TILE_WORDS; ++word) {
            u32 index = min(own.begin + 32 * word + lane_index(), candidates - 1);
            own.boxes[word] = corners[index];
            own.bars[word] = iou.bar(own.boxes[word]);
            own.starts[word] = int(segment_starts[index] - own.begin);
        }
        return own;
    }

    DEVICE float4 load_source(u32 tile_begin) const {
        return corners[min(tile_begin + SOURCES * warp_index() + lane_index() % SOURCES, candidates - 1)];
    }

    // Bit `8 * word + i` says whether lane i's `source` overlaps this lane's box `word`, for each i in `lanes`.
    DEVICE u32 overlaps(const Own& own, float4 source, u32 lanes) const {
        float source_bar = iou.bar(source);
        u32 hits = 0;
        for (; lanes != 0; lanes &= lanes - 1) {
            int from = __ffs(lanes) - 1;
            float4 box = make_float4(__shfl_sync(ALL_LANES, source.x, from), __shfl_sync(ALL_LANES, source.y, from),
                                     __shfl_sync(ALL_LANES, source.z, from), __shfl_sync(ALL_LANES, source.w, from));
            float bar = __shfl_sync(ALL_LANES, source_bar, from);
            bool close[TILE_WORDS], any = false;
#pragma unroll
            for (int word = 0; word < TILE_WORDS; ++word)
                any |= close[word] = IouTest::may_exceed(box, own.boxes[word], bar + own.bars[word]);
            if (!any) continue;
#pragma unroll
            for (int word = 0; word < TILE_WORDS; ++word)
                if (close[word] && iou.exceeds(box, own.boxes[word])) hits |= 1u << (SOURCES * word + from);
        }
        return hits;
    }

    DEVICE void find_suppressors(TileShared& shared, const Own& own) const {
        int first_source = SOURCES * warp_index();
        u32 sources = low_bits(min(int(candidates - own.begin) - first_source, SOURCES));
        u32 hits = overlaps(own, load_source(own.begin), sources);
#pragma unroll
        for (int word = 0; word < TILE_WORDS; ++word) {
            int index = 32 * word + lane_index();
            u32 earlier_in_segment = low_bits(index - first_source) & ~low_bits(own.starts[word] - first_source);
            shared.suppressors[index][warp_index()] = u8(hits >> SOURCES * word & earlier_in_segment);
        }
    }

    // Returns how many boxes the segment that began at `start` has kept so far, or at least `limit`.
    DEVICE u32 test_against_earlier(TileShared& shared, const Own& own, u32 start) const {
        u32 kept_before = 0, hits = 0, word = lane_index() % TILE_WORDS;
        for (u32 begin = start / NMS_TILE * NMS_TILE; begin < own.begin && kept_before < limit; begin += NMS_TILE) {
            float4 source = load_source(begin);
            const volatile u64* message = published + begin / 32 + word;
            u64 received;
            while (!__all_sync(ALL_LANES, (received = *message) >= PUBLISHED)) {
                // Tiles far behind the front poll less often, or they would slow the one that is next.
                u32 distance = (own.begin - begin) / NMS_TILE;
                if (distance > 2) __nanosleep(min(distance, 32u) * 128);
            }
            u32 bits = u32(received) & ~low_bits(int(start - begin) - 32 * int(word));
            kept_before += warp_sum(lane_index() < TILE_WORDS ? __popc(bits) : 0);
            u32 first_source = SOURCES * warp_index();
            hits |= overlaps(own, source, u8(__shfl_sync(ALL_LANES, bits, first_source / 32) >> first_source % 32));
        }
#pragma unroll
        for (int word = 0; word < TILE_WORDS; ++word) {
            u32 suppressed = __ballot_sync(ALL_LANES, u8(hits >> SOURCES * word) != 0 && own.starts[word] < 0);
            if (lane_index() == 0) shared.suppressed[warp_index()][word] = suppressed;
        }
        return kept_before;
    }

    // One warp decides which boxes of the tile stay.
    DEVICE void settle(const TileShared& shared, const Own& own, bool after_earlier, u32 kept_before,
                       bool publish) const {
        u32 survivors[TILE_WORDS];
#pragma unroll
        for (int word = 0; word < TILE_WORDS; ++word) {
            u32 index = 32 * word + lane_index(), suppressed = 0;
            if (after_earlier) suppressed = warp_or(shared.suppressed[lane_index() % WARPS][word]);
            const u32* suppressors = reinterpret_cast<const u32*>(shared.suppressors[index]);
            bool alive = own.begin + index < candidates && !(suppressed >> lane_index() & 1);
            u32 place = own.starts[word] < 0 ? kept_before : 0;
#pragma unroll
            for (int lower = 0; lower < word; ++lower) {
                alive &= !(suppressors[lower] & survivors[lower]);
                place += __popc(survivors[lower] & ~low_bits(own.starts[word] - 32 * lower));
            }
            // Each round settles at least one more box, and usually nearly all of them.
            u32 rivals = suppressors[word], guess = __ballot_sync(ALL_LANES, alive);
            do {
                survivors[word] = guess;
                guess = __ballot_sync(ALL_LANES, alive && !(rivals & guess));
            } while (guess != survivors[word]);

            place += __popc(guess & low_bits(lane_index()) & ~low_bits(own.starts[word] - 32 * word));
            u32 bits = guess & __ballot_sync(ALL_LANES, place < limit);
            if (lane_index() != 0) continue;
            if (publish) *(volatile u64*)&published[own.begin / 32 + word] = PUBLISHED | bits;
            kept[own.begin / 32 + word].x = bits;
        }
    }
};
