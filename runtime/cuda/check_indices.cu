// Turns ONNX indices, which may count from the end, into positions that are safe to read.
// A bad index becomes 0 and raises `flag`, which keeps the code, the index and the extent of the first one.

template <typename Index>
__device__ void check_indices(const Index* indices, long long* positions, long long count, long long extent,
                              unsigned long long* flag, long long code) {
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
    const long long index = indices[i];
    const bool valid = -extent <= index && index < extent;
    if (!valid && atomicCAS(flag, 0ull, (unsigned long long)code) == 0) {
      flag[1] = index;
      flag[2] = extent;
    }
    positions[i] = !valid ? 0 : index < 0 ? index + extent : index;
  }
}

extern "C" __global__ void check_int32(const int* indices, long long* positions, long long count, long long extent,
                                       unsigned long long* flag, long long code) {
  check_indices(indices, positions, count, extent, flag, code);
}

extern "C" __global__ void check_int64(const long long* indices, long long* positions, long long count,
                                       long long extent, unsigned long long* flag, long long code) {
  check_indices(indices, positions, count, extent, flag, code);
}
