// ONNX NonMaxSuppression.
//
// `nms_prepare` handles every batch and class in one cooperative launch: it compacts the scores that pass the filter,
// sorts them by (batch, class, descending score), and suppresses. `nms_materialize` writes the rows.
#include "keys.cuh"
#include "radix_sort.cuh"
#include "ranked_bits.cuh"
#include "suppress.cuh"

constexpr int NMS_STATE_BYTES = 592128;
constexpr int NMS_SHARED_BYTES = 58384;
constexpr int SORTED_PER_BLOCK = 2048;
// The count that tells the host of an IoU threshold outside [0, 1].
constexpr int BAD_THRESHOLD = -1;

struct NmsPlan {
    i64 scores, classes, boxes, center_point_box;
    i64 limit_bytes, iou_threshold_bytes, score_threshold_bytes;  // Each scalar's width. 0 if it is omitted.
    i64 password, side_stride;
    i64 keys, positions, passing, kept, published, tile_starts;  // Offsets into the workspace.
};

// The start of the workspace.
struct State {
    i64 count;
    u32 candidates;
    MeetingPoint meeting;
    KeyRange<u32> range;
    u32 block_totals[MAX_BLOCKS];
    DigitCounts digit_counts;
};
static_assert(sizeof(State) <= NMS_STATE_BYTES && sizeof(SortTile<u64>) <= NMS_SHARED_BYTES, "");

struct Job {
    const NmsPlan& plan;
    char* workspace;

    template <class T> DEVICE T* at(i64 offset) const { return reinterpret_cast<T*>(workspace + offset); }
    DEVICE State& state() const { return *at<State>(0); }
    DEVICE u32* positions() const { return at<u32>(plan.positions); }        // Of the candidates among the scores.
    DEVICE RankedBits passing() const { return {at<uint2>(plan.passing)}; }  // Over the scores.
    DEVICE RankedBits kept() const { return {at<uint2>(plan.kept)}; }        // Over the sorted candidates.
};

// A scalar input is read from `on_device` if that is not null.
DEVICE i64 integer_scalar(const void* on_device, i64 bytes, i64 from_host) {
    return !on_device ? from_host : bytes == 8 ? *(const i64*)on_device : *(const int*)on_device;
}

DEVICE double real_scalar(const void* on_device, i64 bytes, double from_host) {
    return !on_device ? from_host : bytes == 8 ? *(const double*)on_device : ieee_widen(*(const float*)on_device);
}

DEVICE u32 score_key(u32 bits) { return Codec<4>{FLOATING}.encode(bits); }

// Marks the scores whose key is above `floor`, and returns how many there are.
DEVICE u32 filter_scores(const Job& job, Team& grid, Tensor<u32> scores, u32 floor) {
    KeyRange<u32> range = {};
    job.passing().mark(
        grid, (u32)job.plan.scores, [&](u32 position) { return scores[position]; },
        [&](u32 bits) {
            u32 key = score_key(bits);
            bool passes = key > floor && key != Codec<4>::NAN_KEY;
            if (passes) range.add(key);
            return passes;
        });
    range.publish(job.state().range);
    return job.passing().count(grid, (u32)job.plan.scores, job.state().block_totals);
}

// The sort is stable and starts from the order of the boxes, so ties go to the lower index.
DEVICE RadixSort<u64> stage_sort(const Job& job, const Team& grid, Tensor<u32> scores, u32 candidates) {
    u32 highest = job.state().range.highest, boxes = (u32)job.plan.boxes;
    int score_bits = bit_length(highest - job.state().range.lowest());
    RadixSort<u64> sort = {candidates,
                           0,
                           0,
                           score_bits + bit_length((u32)job.plan.scores / boxes - 1),
                           {job.at<u64>(job.plan.keys), job.positions()},
                           (u32)job.plan.side_stride,
                           &job.state().digit_counts,
                           job.at<u32>(job.plan.tile_starts),
                           0};
    Pairs<u64> input = sort.before(0);
    job.passing().for_each(grid, (u32)job.plan.scores, [&](u32 position, u32 index) {
        input.keys[index] = u64(position / boxes) << score_bits | (highest - score_key(scores[position]));
        input.positions[index] = position;
    });
    return sort;
}

DEVICE float4 corners_of(Tensor<float> boxes, u32 box, bool center_point_box) {
    float a = boxes[4 * box], b = boxes[4 * box + 1], c = boxes[4 * box + 2], d = boxes[4 * box + 3];
    float4 corners;
    if (center_point_box) {
        float half_width = ieee_mul(c, 0.5f), half_height = ieee_mul(d, 0.5f);
        a = ieee_sub(boxes[4 * box], half_width), c = ieee_add(boxes[4 * box], half_width);
        b = ieee_sub(boxes[4 * box + 1], half_height), d = ieee_add(boxes[4 * box + 1], half_height);
        corners = make_float4(a, b, c, d);
    } else {
        corners = make_float4(ieee_min(a, c), ieee_min(b, d), ieee_max(a, c), ieee_max(b, d));
    }
    // A box with a NaN overlaps nothing, but min and max would drop the NaN.
    return a != a || b != b || c != c || d != d ? make_float4(0, 0, 0, 0) : corners;
}

// The sort is over, so its keys and its spare positions can be overwritten.
DEVICE Suppression stage_suppression(const Job& job, const Team& team, Tensor<float> boxes, u32 candidates, u32 limit,
                                     float threshold) {
    float4* corners = job.at<float4>(job.plan.keys);
    u32* segment_starts = job.positions() + job.plan.side_stride;
    u64* published = job.at<u64>(job.plan.published);
    u32 per_segment = (u32)job.plan.boxes;
    for (u32 index = grid_thread(); index < candidates; index += team.size * THREADS) {
        u32 position = job.positions()[index], segment = position / per_segment;
        u32 box = segment / (u32)job.plan.classes * per_segment + position % per_segment;
        corners[index] = corners_of(boxes, box, job.plan.center_point_box);
        segment_starts[index] = job.passing().rank(segment * per_segment);
        if (index % 32 == 0) published[index / 32] = 0;
    }
    return {candidates, limit, {threshold}, corners, segment_starts, published, job.kept().words};
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    nms_prepare(const __grid_constant__ NmsPlan plan, const __grid_constant__ View boxes_view, const float* boxes,
                const __grid_constant__ View scores_view, const u32* scores, const void* limit_on_device,
                i64 limit_from_host, const void* iou_on_device, double iou_from_host, const void* score_on_device,
                double score_from_host, char* workspace) {
    Job job = {plan, workspace};
    State& state = job.state();
    i64 limit = min(integer_scalar(limit_on_device, plan.limit_bytes, limit_from_host), plan.boxes);
    double iou_threshold = real_scalar(iou_on_device, plan.iou_threshold_bytes, iou_from_host);
    float score_threshold = ieee_narrow(real_scalar(score_on_device, plan.score_threshold_bytes, score_from_host));
    bool valid = iou_threshold >= 0 && iou_threshold <= 1;
    if (grid_thread() == 0) {
        state.count = valid ? 0 : BAD_THRESHOLD;
        state.candidates = 0;
        state.range = {};
    }
    if (!valid || limit <= 0 || plan.scores == 0) return;

    state.digit_counts.clear();
    Team grid = state.meeting.assemble(plan.password);
    u32 floor = plan.score_threshold_bytes ? score_key(__float_as_uint(score_threshold)) : 0;
    u32 candidates = filter_scores(job, grid, {scores, scores_view}, floor);
    if (candidates == 0) return;
    RadixSort<u64> sort = stage_sort(job, grid, {scores, scores_view}, candidates);
    grid.sync();

    // Fewer blocks meet sooner, so only as many go on as the candidates can keep busy.
    Team team = {min(grid.size, divide_up(candidates, NMS_TILE)), &state.meeting.arrivals[1]};
    Team sorters = {min(grid.size, divide_up(candidates, SORTED_PER_BLOCK)), &state.meeting.arrivals[2]};
    if (blockIdx.x >= team.size) return;
    if (blockIdx.x < sorters.size) sort.run_from(sorters, 0);
    team.sync();
    Suppression suppression =
        stage_suppression(job, team, {boxes, boxes_view}, candidates, (u32)limit, ieee_narrow(fabs(iou_threshold)));
    team.sync();
    suppression.run(team);
    team.sync();

    Team counters = {min(team.size, divide_up(candidates, 128 * THREADS)), &state.meeting.arrivals[3]};
    if (blockIdx.x >= counters.size) return;
    u32 count = job.kept().count(counters, candidates, state.block_totals);
    if (grid_thread() == 0) {
        state.count = count;
        state.candidates = candidates;
    }
}

// Writes the first `capacity` rows, pads the rest with -1, and copies the count if `count` is not null.
extern "C" __global__ void __launch_bounds__(THREADS)
    nms_materialize(const __grid_constant__ NmsPlan plan, char* workspace, i64* rows, i64* count, i64 capacity) {
    Job job = {plan, workspace};
    u32 boxes = (u32)plan.boxes, classes = (u32)plan.classes;
    for (u32 index = grid_thread(); index < job.state().candidates; index += grid_threads()) {
        u32 position = job.positions()[index], segment = position / boxes;
        i64 row = job.kept().rank(index);
        if (!job.kept().test(index) || row >= capacity) continue;
        rows[3 * row] = segment / classes;
        rows[3 * row + 1] = segment % classes;
        rows[3 * row + 2] = position % boxes;
    }
    i64 found = job.state().count;
    for (i64 index = 3 * max(found, 0ll) + grid_thread(); index < 3 * capacity; index += grid_threads())
        rows[index] = -1;
    if (count && grid_thread() == 0) *count = found;
}
