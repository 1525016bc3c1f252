// Stands in for the GPU, so that a host compiler can build a generated kernel. It checks the kernel's arithmetic and
// indexing, and says nothing of its speed or of races. The threads of a block are coroutines.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __noinline__
#define __launch_bounds__(threads)
#define __shared__ static
#define INFINITE __builtin_inff()
#define UNDEFINED __builtin_nanf("")

#define UNARY(name)                                               \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf)
UNARY(exp) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(log) UNARY(log1p) UNARY(rint) UNARY(sin) UNARY(sinh) UNARY(sqrt)
UNARY(tan) UNARY(tanh)
inline float pow(float x, float y) { return __builtin_powf(x, y); }
inline double pow(double x, double y) { return __builtin_pow(x, y); }
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float fmax(float x, float y) { return __builtin_fmaxf(x, y); }
inline float __expf(float x) { return exp(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline void __threadfence() {}
inline void wait_for_earlier_kernels() {}

template <typename T>
T atomicCAS(T* at, T expected, T value) {
  return __sync_val_compare_and_swap(at, expected, value);
}

struct Half {
  unsigned short bits;
};
struct BFloat {
  unsigned short bits;
};
inline float widen(Half x) { return __builtin_bit_cast(_Float16, x.bits); }
inline void narrow(float value, Half& x) { x.bits = __builtin_bit_cast(unsigned short, _Float16(value)); }
inline void narrow(float value, BFloat& x) {
  const unsigned bits = __float_as_uint(value);
  x.bits = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim;
// A context only starts a thread: to swap contexts would take a system call each time.
static jmp_buf scheduler, waiting[1024];

struct Barrier {
  unsigned arrived, round;

  void wait(unsigned expected) {
    const unsigned mine = round;
    if (++arrived == expected) arrived = 0, ++round;
    while (round == mine) {
      if (!_setjmp(waiting[threadIdx.x])) _longjmp(scheduler, 1);
    }
  }
};
static Barrier block_barrier, warp_barriers[32];

inline void __syncthreads() { block_barrier.wait(blockDim.x); }

// Shows each lane of a warp what all have brought. Two turns keep a lane from overwriting what another has yet to read.
template <typename T>
const T* exchange(const T& mine) {
  static T brought[2][1024];
  Barrier& barrier = warp_barriers[threadIdx.x / 32];
  T* lanes = brought[barrier.round % 2] + threadIdx.x / 32 * 32;
  lanes[threadIdx.x % 32] = mine;
  barrier.wait(32);
  return lanes;
}

template <typename T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  return exchange(value)[threadIdx.x % 32 ^ distance];
}

template <bool TRANSPOSED>
void load_matrices(unsigned (&to)[4], const void* row) {
  const auto* rows = exchange(static_cast<const unsigned short*>(row));
  const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  for (int m = 0; m < 4; ++m) {
    const auto at = [&](int i) { return TRANSPOSED ? rows[8 * m + pair + i][group] : rows[8 * m + group][pair + i]; };
    to[m] = at(0) | unsigned(at(1)) << 16;
  }
}

inline float part(float, unsigned word, int) { return __uint_as_float(word & 0xffffe000); }
inline float part(BFloat, unsigned word, int i) { return __uint_as_float(word >> 16 * i << 16); }
inline float part(Half, unsigned word, int i) { return widen(Half{(unsigned short)(word >> 16 * i)}); }

struct Fragments {
  unsigned a[4], b[2];
};

template <typename T>
void multiply(T, float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  const Fragments* lanes = exchange(Fragments{{a[0], a[1], a[2], a[3]}, {b0, b1}});
  for (int i = 0; i < 4; ++i) {
    const int group = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2 + i % 2;
    for (int k = 0; k < 8; ++k) {
      const unsigned left = lanes[4 * group + k % 4].a[i / 2 + k / 4 * 2], right = lanes[4 * column + k % 4].b[k / 4];
      for (unsigned half = 0; half < 4 / sizeof(T); ++half) c[i] += part(T(), left, half) * part(T(), right, half);
    }
  }
}

inline void run_grid(void (*thread)(), unsigned blocks, unsigned threads, bool cooperates) {
  static char stacks[1024][1 << 17];
  static bool is_done[1024];
  static void (*body)();
  static ucontext_t context;
  body = thread;
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
      if (!cooperates) {
        thread();
        continue;
      }
      getcontext(&context);
      context.uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]};
      makecontext(&context, [] { body(), is_done[threadIdx.x] = true, _longjmp(scheduler, 1); }, 0);
      is_done[threadIdx.x] = false;
      if (!_setjmp(scheduler)) setcontext(&context);
    }
    for (bool is_busy = cooperates; is_busy;) {
      is_busy = false;
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
        if (is_done[threadIdx.x]) continue;
        is_busy = true;
        if (!_setjmp(scheduler)) _longjmp(waiting[threadIdx.x], 1);
      }
    }
  }
}
