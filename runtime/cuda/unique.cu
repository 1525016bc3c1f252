// ONNX Unique, for elements of BYTES bytes.
//
// `unique_prepare` groups the input in one cooperative launch. A small input is sorted in one step. Of a larger one it
// takes a sample, and if that shows few distinct keys, it counts them in a hash table. If not, or if they turn out not
// to fit, it radix sorts on just the bits that vary, or on a prefix of them. `unique_materialize` writes the outputs.
//
// variant: BYTES=1
// variant: BYTES=2
// variant: BYTES=4
// variant: BYTES=8
#include "key_table.cuh"
#include "keys.cuh"
#include "prefix_sort.cuh"
#include "radix_sort.cuh"
#include "rank_sort.cuh"
#include "ranked_bits.cuh"
#include "row_sort.cuh"
#include "scatter.cuh"

typedef Codec<BYTES>::Bits Bits;
typedef Codec<BYTES>::Key Key;

constexpr int UNIQUE_STATE_BYTES = 667648;
constexpr int UNIQUE_SHARED_BYTES = 61696;
constexpr int ONE_BLOCK_ITEMS = 4096;
constexpr int LEADING_ITEMS = 16384;

struct UniquePlan {
    i64 length, width, inner;  // `length` items of `width` elements, of which `inner` come after the axis.
    i64 kind, in_order, binned;  // `binned`: inverse indices are wanted, and too many to scatter directly.
    i64 password, seed, side_stride;
    i64 keys, pairs, positions, heads, firsts, tile_starts;  // Offsets into the workspace.
};

// The start of the workspace.
struct State {
    i64 count;
    MeetingPoint meeting;
    KeyRange<Key> range;
    u32 prefix_failed, inverse_written;
    KeyTable<Key> table;
    DigitCounts digit_counts;
    u32 block_totals[MAX_BLOCKS];
    u32 filled_bins[BINS];
    u16 group_of_slot[TABLE_SLOTS];
};
static_assert(sizeof(State) <= UNIQUE_STATE_BYTES, "");

union Shared {
    KeySample<Key> sample;
    KeyTable<Key> table;
    RankSort<Key> rank_sort;
    SortTile<Key> sort_tile;
};
static_assert(sizeof(Shared) <= UNIQUE_SHARED_BYTES, "");

struct Input {
    Tensor<Bits> tensor;
    Codec<BYTES> codec;

    DEVICE Key fetch(u32 index) const { return tensor[index]; }
    DEVICE Key key(Key fetched) const { return codec.encode(fetched); }
    DEVICE void expect(u32 index) const {
        if (tensor.view.rank == 0) prefetch(tensor.data + index);
    }
};

// The source of a sort's first pass. Allowing for strides there would take registers that the sort needs.
struct ContiguousInput {
    const Bits* data;
    Codec<BYTES> codec;

    DEVICE Key fetch(u32 index, u32 past = 0) const { return (in_global_memory(data) + index)[past]; }
    DEVICE Key key(Key fetched) const { return codec.encode(fetched); }
    DEVICE u32 position(u32 index, u32 past) const { return index + past; }
    DEVICE void expect(u32 index) const { prefetch(data + index); }
};

// What every launch knows. Unless the table holds every key, `prepare` leaves the items sorted: a group is then a run.
struct Job {
    const UniquePlan& plan;
    Input input;
    char* workspace;

    template <class T> DEVICE T* at(i64 offset) const { return reinterpret_cast<T*>(workspace + offset); }
    DEVICE State& state() const { return *at<State>(0); }
    DEVICE u32 length() const { return (u32)plan.length; }
    DEVICE Key* keys() const { return at<Key>(plan.keys); }
    DEVICE u32* positions() const { return at<u32>(plan.positions); }
    DEVICE u32* run_starts() const { return positions() + plan.side_stride; }
    DEVICE RankedBits heads() const { return {at<uint2>(plan.heads)}; }    // Over the sorted items.
    DEVICE RankedBits firsts() const { return {at<uint2>(plan.firsts)}; }  // Over the input.

    // The sort is stable, so a run begins with its first occurrence.
    DEVICE u32 first_of_run(u32 run) const { return positions()[run_starts()[run]]; }
    DEVICE u32 group_of_run(u32 run) const { return plan.in_order ? run : firsts().rank(first_of_run(run)); }
    DEVICE u32 group_at(u32 index) const { return group_of_run(heads().rank_through(index) - 1); }

    // Each takes the place of the sort's spare keys. The copy is of a small input, which later launches read instead.
    DEVICE Bits* copy() const { return at<Bits>(plan.pairs); }
    DEVICE BinnedScatter inverse() const { return {length(), at<uint2>(plan.pairs), state().filled_bins}; }
};

constexpr int SCAN_ITEMS = 8;

// Fetches the keys at `position + i * stride`, and returns a bit for each that is before `end`.
DEVICE u32 load_keys(const Input& input, u32 position, u32 stride, u32 end, Key (&keys)[SCAN_ITEMS]) {
    u32 present = 0;
#pragma unroll
    for (int item = 0; item < SCAN_ITEMS; ++item) keys[item] = input.fetch(min(position + item * stride, end - 1));
#pragma unroll
    for (int item = 0; item < SCAN_ITEMS; ++item) {
        keys[item] = input.key(keys[item]);
        present |= u32(position + item * stride < end) << item;
    }
    return present;
}

// Every block takes the same sample, so they all agree. A wrong guess costs only time.
DEVICE Key sampled_key(const Job& job) {
    u32 stratum = job.length() / THREADS, within = hash_key(thread_index(), (u32)job.plan.seed) % stratum;
    return job.input.key(job.input.fetch(thread_index() * stratum + within));
}

// The bits of `key - lowest` that tell keys apart: `count` of them, from bit `shift` up.
struct Span {
    Key lowest;
    int shift, count;

    static DEVICE Span of(const KeyRange<Key>& range) {
        int shift = max(__ffsll((i64)range.varying_bits()) - 1, 0);
        return {range.lowest(), shift, bit_length((range.highest - range.lowest()) >> shift)};
    }
};

enum Method { HASH, SORT_SPAN, SORT_ALL_BITS };

DEVICE Method choose_method(const Job& job) {
    Key key = sampled_key(job);
    if (dynamic_shared<KeySample<Key>>().estimate_distinct(key, (u32)job.plan.seed) <= TABLE_ENTRIES * 5 / 4)
        return HASH;
    KeyRange<Key> range = {};
    range.add(key);
    range.merge_threads();
    // If even the sample needs every pass, or starts a prefix at the top, then the range of all keys would save nothing.
    return Span::of(range).count >= (BYTES == 8 ? 63 : 25) ? SORT_ALL_BITS : SORT_SPAN;
}

// Gives every block a table of the keys at the start of the input, and says whether they fit.
DEVICE bool share_leading_keys(const Job& job, Team& team) {
    KeyTable<Key>&table = dynamic_shared<KeyTable<Key>>(), &whole = job.state().table;
    u32 begin = (warp_index() * gridDim.x + blockIdx.x) * 32, position = min(begin + lane_index(), job.length() - 1);
    if (begin < min(job.length(), (u32)LEADING_ITEMS))
        whole.enter_leading(job.input.key(job.input.fetch(position)), position, (u32)job.plan.seed);
    team.sync();
    table.adopt(whole);
    team.sync();
    return table.holds_all();
}

// Finds the range of the keys and, if `hashing`, puts them in the table if they fit.
DEVICE void survey(const Job& job, Team& team, bool hashing) {
    KeyTable<Key>& table = dynamic_shared<KeyTable<Key>>();
    State& state = job.state();
    bool fits = hashing && share_leading_keys(job, team);

    u32 seed = (u32)job.plan.seed;
    Range own = team.share(job.length());
    KeyRange<Key> range = {};
    for (u32 begin = own.begin; begin < own.end; begin += SCAN_ITEMS * THREADS) {
        u32 ahead = begin + (2 * THREADS + thread_index()) * SCAN_ITEMS;
        if (ahead < own.end) job.input.expect(ahead);
        Key keys[SCAN_ITEMS];
        u32 present = load_keys(job.input, begin + thread_index(), THREADS, own.end, keys);
#pragma unroll
        for (int item = 0; item < SCAN_ITEMS; ++item) range.add(keys[item]);
        if (fits) fits = table.add_tile(keys, present, begin + thread_index(), seed);
    }

    if (fits) state.table.merge(table, seed);
    else if (hashing && thread_index() == 0) state.table.give_up();
    range.publish(state.range);
    team.sync();
}

DEVICE void rank_sort(const Job& job, Team& team) {
    auto key_of = [&](u32 index, Key fetched) {
        if (blockIdx.x == 0) job.copy()[index] = (Bits)fetched;
        return job.input.key(fetched);
    };
    dynamic_shared<RankSort<Key>>().run(
        job.length(), [&](u32 index) { return job.input.fetch(index); }, key_of,
        [&](u32 index, Key key, u32 rank) { job.keys()[rank] = key, job.positions()[rank] = index; });
    team.sync();
}

// How many of the `bits` that vary, from bit `shift` up, the sort can hope to leave out.
DEVICE int bits_to_skip(const Job& job, Key lowest, int shift, int bits) {
    constexpr int EXPONENT_BITS = 11;  // They tell few doubles apart.
    int needed = prefix_bits(job.length()) + (job.plan.kind == FLOATING ? EXPONENT_BITS : 0);
    int skipped = bits - (int)divide_up(needed, RADIX_BITS) * RADIX_BITS;
    if (BYTES < 8 || skipped <= RADIX_BITS) return 0;
    Prefix<Key> prefix = {lowest, shift + skipped};
    return dynamic_shared<KeySample<Key>>().has_clusters(sampled_key(job), prefix, (u32)job.plan.seed) ? 0 : skipped;
}

DEVICE ContiguousInput contiguous(const Job& job, Team& team, Bits* spare) {
    if (job.input.tensor.view.rank == 0) return {job.input.tensor.data, job.input.codec};
    for (u32 index = grid_thread(); index < job.length(); index += grid_threads())
        spare[index] = job.input.tensor[index];
    team.sync();
    return {spare, job.input.codec};
}

DEVICE void radix_sort(const Job& job, Team& team, Span span) {
    State& state = job.state();
    auto [lowest, shift, bits] = span;
    for (int skipped = bits_to_skip(job, lowest, shift, bits);; skipped = 0) {
        __shared__ RadixSort<Key> sort;  // Not in registers, which would spill.
        if (thread_index() == 0)
            sort = {job.length(),
                    lowest,
                    shift + skipped,
                    bits - skipped,
                    {job.keys(), job.positions()},
                    (u32)job.plan.side_stride,
                    &state.digit_counts,
                    job.at<u32>(job.plan.tile_starts),
                    skipped != 0};
        __syncthreads();
        sort.run_pass(team, 0, contiguous(job, team, reinterpret_cast<Bits*>(sort.before(0).keys)));
        sort.run_from(team, 1);
        team.sync();
        if (skipped == 0) return;
        Pairs<Key> by_prefix = sort.before(sort.passes());
        ClusterSort<Key>{job.length(), {lowest, sort.shift}, by_prefix, sort.side_0, &state.prefix_failed}.run();
        state.digit_counts.clear();
        team.sync();
        if (!state.prefix_failed) return;
    }
}

DEVICE void mark_heads(const Job& job, const Team& team) {
    const Key* keys = job.keys();
    job.heads().mark(
        team, job.length(), [=](u32 index) { return (keys[index] != keys[max(index, 1u) - 1]) | (index == 0); },
        [](bool differs) { return differs; });
}

DEVICE void sort_rows(const Job& job, Team& team) {
    u32 width = (u32)job.plan.width;
    for (u32 index = grid_thread(); index < job.length() * width; index += grid_threads())
        job.keys()[index] = job.input.key(job.input.fetch(index));
    u32* is_head = job.run_starts();
    if (width < WIDE_ROW) RowSort<Key, 1>{job.keys(), job.length(), width}.run(team, job.positions(), is_head);
    else RowSort<Key, 32>{job.keys(), job.length(), width}.run(team, job.positions(), is_head);
    job.heads().mark(team, job.length(), [=](u32 index) { return is_head[index]; }, [](u32 head) { return head != 0; });
}

// Finds where each run starts and, for first-appearance order, ranks the runs by their first positions.
DEVICE u32 number_runs(const Job& job, Team& team) {
    u32 runs = job.heads().count(team, job.length(), job.state().block_totals);
    u32* starts = job.run_starts();
    job.heads().for_each(team, job.length(), [=](u32 index, u32 run) { starts[run] = index; });
    if (job.plan.in_order) return runs;

    RankedBits firsts = job.firsts();
    u32 threads = team.size * THREADS;
    for (u32 word = grid_thread(); word < divide_up(job.length(), 32); word += threads) firsts.words[word].x = 0;
    team.sync();
    for (u32 run = grid_thread(); run < runs; run += threads) {
        u32 first = job.first_of_run(run);
        atomicOr(&firsts.words[first / 32].x, 1u << first % 32);
    }
    team.sync();
    firsts.count(team, job.length(), job.state().block_totals);
    return runs;
}

// After the sort, one block does the rest in less time than the grid's barriers would take.
DEVICE void group_few(const Job& job, Team& grid) {
    rank_sort(job, grid);
    if (blockIdx.x != 0) return;
    Team alone = {1, nullptr};
    mark_heads(job, alone);
    u32 groups = number_runs(job, alone);
    if (thread_index() == 0) job.state().count = groups;
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    unique_prepare(const __grid_constant__ UniquePlan plan, const __grid_constant__ View view, const Bits* x,
                   char* workspace) {
    Job job = {plan, {{x, view}, {(int)plan.kind}}, workspace};
    State& state = job.state();
    bool large = plan.width == 1 && plan.length > RANK_SORT_ITEMS;
    Method method = large ? choose_method(job) : SORT_ALL_BITS;
    bool hashing = method == HASH;
    state.digit_counts.clear();
    if (blockIdx.x == 0) {
        if (hashing) state.table.clear();
        else if (thread_index() == 0) state.table.entries = TABLE_ENTRIES + 1;
        if (thread_index() == 0) state.range = {}, state.prefix_failed = state.inverse_written = 0;
        state.filled_bins[thread_index()] = 0;
    }
    Team team = state.meeting.assemble(plan.password);

    if (plan.width == 1 && plan.length <= ONE_BLOCK_ITEMS) return group_few(job, team);
    if (method != SORT_ALL_BITS) survey(job, team, hashing);
    if (hashing && state.table.holds_all()) {
        state.table.number_entries(plan.in_order, state.group_of_slot);
        if (grid_thread() == 0) state.count = state.table.entries;
        return;
    }
    if (plan.width != 1) {
        sort_rows(job, team);
    } else {
        if (large) radix_sort(job, team, method == SORT_ALL_BITS ? Span{0, 0, 8 * BYTES} : Span::of(state.range));
        else rank_sort(job, team);
        mark_heads(job, team);
    }
    u32 groups = number_runs(job, team);
    if (grid_thread() == 0) state.count = groups;
}

// Any of the arrays may be null. Groups from `capacity` on are left out.
struct Outputs {
    Bits* values;
    i64 *indices, *inverse, *counts;
    u32 capacity;
};

struct TableCopy {
    Key keys[TABLE_SLOTS];
    u16 groups[TABLE_SLOTS];
};

union Staging {
    TableCopy table;
    u32 window[WINDOW];
};

DEVICE void look_up_inverse(const Job& job, i64* inverse, TableCopy& table) {
#pragma unroll
    for (u32 slot = thread_index(); slot < TABLE_SLOTS; slot += THREADS) {
        table.keys[slot] = job.state().table.keys[slot];
        table.groups[slot] = job.state().group_of_slot[slot];
    }
    __syncthreads();
    for (u32 base = grid_thread(); base < job.length(); base += SCAN_ITEMS * grid_threads()) {
        Key keys[SCAN_ITEMS];
        u32 present = load_keys(job.input, base, grid_threads(), job.length(), keys);
#pragma unroll
        for (int item = 0; item < SCAN_ITEMS; ++item) {
            if (!(present >> item & 1)) break;
            // The clamp matters only if the caller overwrote the input between the phases.
            u32 slot = min(find_slot(table.keys, keys[item], (u32)job.plan.seed), ZERO_SLOT);
            inverse[base + item * grid_threads()] = table.groups[slot];
        }
    }
}

// Only for a `binned` plan. The count does not depend on it, so it can run while the host allocates the outputs.
// If `inverse` has been allocated already, and the table holds every key, it writes that in place of binning.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    unique_bin(const __grid_constant__ UniquePlan plan, const __grid_constant__ View view, const Bits* x,
               char* workspace, i64* inverse) {
    Job job = {plan, {{x, view}, {(int)plan.kind}}, workspace};
    __shared__ union {
        BinTile tile;
        TableCopy table;
    } staging;
    if (!job.state().table.holds_all()) {
        job.inverse().bin(job.positions(), [&](u32 at) { return job.group_at(at); }, staging.tile);
    } else if (inverse) {
        look_up_inverse(job, inverse, staging.table);
        if (grid_thread() == 0) job.state().inverse_written = 1;
    }
}

DEVICE void write_from_table(const Job& job, const Outputs& out, Staging& staging) {
    const State& state = job.state();
    for (u32 entry = grid_thread(); entry < state.table.entries; entry += grid_threads()) {
        u32 slot = state.table.occupied[entry], group = state.group_of_slot[slot], first = state.table.first_at(slot);
        if (group >= out.capacity) continue;
        if (out.values) out.values[group] = job.input.tensor[first];
        if (out.indices) out.indices[group] = first;
        if (out.counts) out.counts[group] = state.table.counts[slot];
    }
    if (out.inverse && !state.inverse_written) look_up_inverse(job, out.inverse, staging.table);
}

DEVICE void scatter_inverse(const Job& job, i64* inverse, Staging& staging) {
    if (job.plan.binned) return job.inverse().write(inverse, staging.window);
#pragma unroll 4
    for (u32 index = grid_thread(); index < job.length(); index += grid_threads())
        inverse[job.positions()[index]] = job.group_at(index);
}

DEVICE void write_from_runs(const Job& job, const Outputs& out, u32 runs, Staging& staging) {
    const Codec<BYTES>& codec = job.input.codec;
    for (u32 run = grid_thread(); run < runs; run += grid_threads()) {
        u32 start = job.run_starts()[run], end = run + 1 < runs ? job.run_starts()[run + 1] : job.length();
        u32 first = job.positions()[start], group = job.group_of_run(run);
        if (group >= out.capacity) continue;
        if (out.values && job.plan.width == 1) {
            Key key = job.keys()[start];
            out.values[group] = codec.is_shared(key) ? job.input.tensor[first] : codec.decode(key);
        }
        if (out.indices) out.indices[group] = first;
        if (out.counts) out.counts[group] = end - start;
    }
    if (out.inverse) scatter_inverse(job, out.inverse, staging);
}

// Writes the values from group `begin` on: the rows that were found, then the fill.
DEVICE void write_rows(const Job& job, const Outputs& out, u32 begin, u32 runs, Bits fill) {
    u32 width = (u32)job.plan.width, inner = (u32)job.plan.inner;
    for (u32 index = begin * width + grid_thread(); index < max(runs, out.capacity) * width; index += grid_threads()) {
        u32 run = index / width, column = index % width, group = run < runs ? job.group_of_run(run) : run;
        if (group >= out.capacity) continue;
        out.values[(column / inner * out.capacity + group) * inner + column % inner] =
            run < runs ? job.input.tensor[job.first_of_run(run) * width + column] : fill;
    }
}

// A negative `capacity` stands for the number of groups.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    unique_materialize(const __grid_constant__ UniquePlan plan, const __grid_constant__ View view, const Bits* x,
                       char* workspace, Bits* values, i64* indices, i64* inverse, i64* counts, i64* count, i64 capacity,
                       i64 fill) {
    Job job = {plan, {{x, view}, {(int)plan.kind}}, workspace};
    __shared__ Staging staging;
    u32 groups = (u32)job.state().count;
    Outputs out = {values, indices, inverse, counts, capacity < 0 ? groups : (u32)capacity};
    if (job.state().table.holds_all()) write_from_table(job, out, staging);
    else write_from_runs(job, out, groups, staging);
    if (values) write_rows(job, out, plan.width == 1 ? groups : 0, groups, (Bits)fill);

    for (u32 group = groups + grid_thread(); group < out.capacity; group += grid_threads()) {
        if (indices) indices[group] = -1;
        if (counts) counts[group] = 0;
    }
    if (count && grid_thread() == 0) *count = groups;
}
