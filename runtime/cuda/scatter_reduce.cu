// Combines rows of updates into the rows of `out` that `positions` name, several of them into one if need be.
// variant: VALUE=double
// variant: VALUE=i64
// variant: VALUE=u64

using i64 = long long;
using u64 = unsigned long long;

union Cell {
  VALUE value;
  u64 bits;
};

// As in scatter_reduce.py.
enum Reduction { ADD, MUL, MAX, MIN };

// A NaN on either side wins.
__device__ VALUE combined(VALUE old, VALUE update, i64 reduction) {
  if (reduction == MUL) return old * update;
  return update != update || (reduction == MAX ? update > old : update < old) ? update : old;
}

extern "C" __global__ void scatter_reduce(u64* out, const i64* positions, const VALUE* updates, i64 size, i64 width,
                                          i64 reduction) {
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += (i64)gridDim.x * blockDim.x) {
    u64* target = out + positions[i / width] * width + i % width;
    Cell old, next;
    if (reduction == ADD && VALUE(0.5) != 0) {
      atomicAdd((double*)target, (double)updates[i]);
    } else if (reduction == ADD) {
      atomicAdd(target, (u64)updates[i]);
    } else {
      u64 seen = *(volatile u64*)target;
      do {
        old.bits = seen;
        next.value = combined(old.value, updates[i], reduction);
      } while (next.bits != old.bits && (seen = atomicCAS(target, old.bits, next.bits)) != old.bits);
    }
  }
}
