// Products of stacks of integer matrices, one thread for each element of the result. Strides are in elements.

#define DEFINE_GEMM(name, T)                                                                                   \
  extern "C" __global__ void name(const T* a, long long a_matrix, long long a_row, long long a_column,         \
                                  const T* b, long long b_matrix, long long b_row, long long b_column, T* out, \
                                  long long size, long long rows, long long columns, long long depth) {        \
    const long long step = (long long)gridDim.x * blockDim.x;                                                  \
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += step) {                \
      const long long matrix = i / (rows * columns);                                                           \
      const T* left = a + matrix * a_matrix + i / columns % rows * a_row;                                      \
      const T* right = b + matrix * b_matrix + i % columns * b_column;                                         \
      T sum = 0;                                                                                               \
      for (long long k = 0; k < depth; ++k) sum += left[k * a_column] * right[k * b_row];                      \
      out[i] = sum;                                                                                            \
    }                                                                                                          \
  }

DEFINE_GEMM(gemm_32, unsigned)
DEFINE_GEMM(gemm_64, unsigned long long)
