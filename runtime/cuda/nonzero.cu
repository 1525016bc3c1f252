// ONNX NonZero, for elements of BYTES bytes.
//
// variant: BYTES=1
// variant: BYTES=2
// variant: BYTES=4
// variant: BYTES=8
#include "keys.cuh"
#include "ranked_bits.cuh"

typedef Codec<BYTES>::Bits Bits;

constexpr int NONZERO_STATE_BYTES = 2304;
constexpr int MAX_RANK = 64;

struct NonZeroPlan {
    i64 password, length, kind, rank;
    i64 extents[MAX_RANK];
};

// The start of the workspace. The bitmap follows.
struct State {
    i64 count;
    MeetingPoint meeting;
    u32 block_totals[MAX_BLOCKS];
};
static_assert(sizeof(State) <= NONZERO_STATE_BYTES, "");

DEVICE RankedBits bitmap(char* workspace) { return {reinterpret_cast<uint2*>(workspace + NONZERO_STATE_BYTES)}; }

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    nonzero_prepare(const __grid_constant__ NonZeroPlan plan, const __grid_constant__ View view, const Bits* x,
                    char* workspace) {
    State& state = *reinterpret_cast<State*>(workspace);
    Team team = state.meeting.assemble(plan.password);
    Tensor<Bits> input = {x, view};
    Bits significant = plan.kind == FLOATING ? Bits(Codec<BYTES>::SIGN - 1) : Bits(~0ull);
    bitmap(workspace).mark(
        team, (u32)plan.length, [&](u32 position) { return input[position]; },
        [=](Bits bits) { return (bits & significant) != 0; });
    u32 count = bitmap(workspace).count(team, (u32)plan.length, state.block_totals);
    if (grid_thread() == 0) state.count = count;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    nonzero_materialize(const __grid_constant__ NonZeroPlan plan, char* workspace, i64* coordinates) {
    i64 count = reinterpret_cast<State*>(workspace)->count;
    bitmap(workspace).for_each(Team{gridDim.x, nullptr}, (u32)plan.length, [&](u32 position, u32 column) {
        for (int dimension = (int)plan.rank - 1; dimension >= 0; --dimension) {
            u32 extent = (u32)plan.extents[dimension];
            coordinates[dimension * count + column] = position % extent;
            position /= extent;
        }
    });
}
