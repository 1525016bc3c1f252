// A stable merge sort of rows of keys, inside one cooperative launch. A comparison stops at the first difference, so
// unlike a radix sort it does not pay a pass for every byte of a wide row.
#pragma once
#include "keys.cuh"
#include "team.cuh"

// From this width, a whole warp makes each comparison.
constexpr int WIDE_ROW = 32;

template <class Key, int LANES> struct RowSort {
    const Key* rows;
    u32 length, width;

    // Negative, zero or positive, as row `a` is before, equal to or after row `b`.
    DEVICE int compare(u32 a, u32 b) const {
        for (u32 base = 0; base < width; base += LANES) {
            u32 column = min(base + thread_index() % LANES, width - 1);
            Key left = rows[a * width + column], right = rows[b * width + column];
            int order = (left > right) - (left < right);
            if (LANES > 1) {
                u32 differing = __ballot_sync(ALL_LANES, order != 0);
                order = differing == 0 ? 0 : __shfl_sync(ALL_LANES, order, __ffs(differing) - 1);
            }
            if (order != 0) return order;
        }
        return 0;
    }

    // Leaves the rows' positions in sorted order in `order`, and in `is_head` whether each differs from the one before.
    DEVICE void run(Team& team, u32* order, u32* is_head) const {
        u32 first = grid_thread() / LANES, stride = grid_threads() / LANES;
        bool leads = thread_index() % LANES == 0;
        bool odd_rounds = length > 1 && bit_length(length - 1) % 2;
        u32 *source = odd_rounds ? is_head : order, *target = odd_rounds ? order : is_head;
        for (u32 index = grid_thread(); index < length; index += grid_threads()) source[index] = index;
        team.sync();
        for (u32 run = 1; run < length; run *= 2) {
            for (u32 index = first; index < length; index += stride) {
                u32 row = source[index], destination = merged_index(source, run, index, row);
                if (leads) target[destination] = row;
            }
            u32* written = target;
            target = source;
            source = written;
            team.sync();
        }
        for (u32 index = first; index < length; index += stride) {
            bool head = index == 0 || compare(order[index - 1], order[index]) != 0;
            if (leads) is_head[index] = head;
        }
        team.sync();
    }

    // Where `row`, at `index`, lands when its sorted run is merged with the neighbouring one.
    DEVICE u32 merged_index(const u32* source, u32 run, u32 index, u32 row) const {
        u32 pair = index & ~(2 * run - 1);
        bool is_right = index & run;
        u32 begin = min(is_right ? pair : pair + run, length), low = begin, high = min(begin + run, length);
        while (low < high) {
            u32 middle = low + (high - low) / 2;
            int order = compare(source[middle], row);
            if (order < 0 || (order == 0 && is_right)) low = middle + 1;
            else high = middle;
        }
        return pair + (index & (run - 1)) + (low - begin);
    }
};
