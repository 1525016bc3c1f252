// Softmax, LayerNormalization and Gelu in one launch each. float16 is computed in float32.
// variant: BYTES=2
// variant: BYTES=4
// variant: BYTES=8

#if BYTES == 8
using Real = double;
#else
using Real = float;
#endif

#if BYTES == 2
using Stored = unsigned short;

__device__ Real load(Stored bits) {
  Real value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ Stored rounded(Real value) {
  Stored bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#else
using Stored = Real;
__device__ Real load(Stored value) { return value; }
__device__ Stored rounded(Real value) { return value; }
#endif

struct Sum {
  __device__ Real operator()(Real a, Real b) const { return a + b; }
};

struct Max {
  __device__ Real operator()(Real a, Real b) const { return fmax(a, b); }
};

// Every thread of the block, which is whole warps, gets the same result.
template <typename Combine>
__device__ Real over_block(Real value, Combine combine) {
  __shared__ Real by_warp[32];
  for (int distance = 16; distance; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  __syncthreads();  // The last call may still be reading.
  if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = by_warp[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, by_warp[warp]);
  return value;
}

extern "C" __global__ void softmax(const Stored* x, Stored* y, long long rows, long long width) {
  for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
    const Stored* in = x + row * width;
    // fmax skips a NaN, which then reaches the whole row through the sum.
    Real peak = load(in[0]), total = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) peak = fmax(peak, load(in[i]));
    peak = over_block(peak, Max());
    for (int i = threadIdx.x; i < width; i += blockDim.x) total += exp(load(in[i]) - peak);
    total = over_block(total, Sum());
    for (int i = threadIdx.x; i < width; i += blockDim.x) y[row * width + i] = rounded(exp(load(in[i]) - peak) / total);
  }
}

// `bias` may be null.
extern "C" __global__ void layer_norm(const Stored* x, const Stored* scale, const Stored* bias, Stored* y,
                                      long long rows, long long width, double epsilon) {
  for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
    const Stored* in = x + row * width;
    Real total = 0, squares = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) total += load(in[i]);
    const Real mean = over_block(total, Sum()) / width;
    for (int i = threadIdx.x; i < width; i += blockDim.x) squares += (load(in[i]) - mean) * (load(in[i]) - mean);
    const Real inverse_deviation = 1 / sqrt(over_block(squares, Sum()) / width + Real(epsilon));
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
      const Real scaled = (load(in[i]) - mean) * inverse_deviation * load(scale[i]);
      y[row * width + i] = rounded(bias ? scaled + load(bias[i]) : scaled);
    }
  }
}

extern "C" __global__ void gelu(const Stored* x, Stored* y, long long size) {
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += step) {
    const Real value = load(x[i]);
    y[i] = rounded(Real(0.5) * value * (1 + erf(value / Real(1.4142135623730951))));
  }
}
