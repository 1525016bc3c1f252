// Turns ONNX indices, which may count from the end, into positions that are safe to read.
// A bad index becomes 0 and raises `flag`, which keeps the code, the index and the extent of the first one.
// variant: INDEX=int
// variant: INDEX=i64

using i64 = long long;
using u64 = unsigned long long;

struct Extents {
  i64 count;
  i64 of[64];
};

// Each run of `extents.count` indices gives one position, in C order. Every `per_batch` runs start a new batch.
extern "C" __global__ void check_indices(const INDEX* indices, i64* positions, i64 count, i64 per_batch,
                                         const Extents extents, u64* flag, i64 code) {
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += (i64)gridDim.x * blockDim.x) {
    i64 position = i / per_batch;
    for (int axis = 0; axis < extents.count; ++axis) {
      const i64 index = indices[i * extents.count + axis], extent = extents.of[axis];
      const bool valid = -extent <= index && index < extent;
      if (!valid && atomicCAS(flag, 0ull, (u64)code) == 0) {
        flag[1] = index;
        flag[2] = extent;
      }
      position = position * extent + (!valid ? 0 : index < 0 ? index + extent : index);
    }
    positions[i] = position;
  }
}
