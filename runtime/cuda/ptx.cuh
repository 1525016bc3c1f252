// Basic types, and the few instructions that CUDA C++ has no spelling for.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define DEVICE __device__ __forceinline__

constexpr int THREADS = 512;

template <class T> DEVICE T& dynamic_shared() {
    extern __shared__ uint4 dynamic_shared_memory[];
    return *reinterpret_cast<T*>(dynamic_shared_memory);
}

// `threadIdx.x`, read anew each time. Otherwise the compiler hoists all that depends on it out of the outer loops, and
// then spills it.
DEVICE u32 thread_index() {
    u32 index;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    __builtin_assume(index < THREADS);
    return index;
}

// For a pointer that was read from memory. Otherwise the compiler must allow for its pointing to shared memory.
template <class T> DEVICE T* in_global_memory(T* pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

DEVICE void increment_release(u32* counter) {
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

DEVICE u32 load_acquire(const u32* address) {
    u32 value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

DEVICE void store_release(u64* address, u64 value) {
    asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

DEVICE u64 load_acquire(const u64* address) {
    u64 value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// The lanes whose `value & bit` equals this lane's. Written out, it takes half the compiler's instructions.
DEVICE u32 lanes_that_agree(u32 value, u32 bit) {
    u32 lanes;
    asm volatile(
        "{ .reg .pred set; .reg .b32 masked; and.b32 masked, %1, %2; setp.ne.u32 set, masked, 0;"
        "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
        : "=r"(lanes)
        : "r"(value), "r"(bit));
    return lanes;
}

// CuPy compiles with flush-to-zero. These keep subnormals, so that results equal the CPU's.
#define IEEE_OPERATION(name, instruction)                                        \
    DEVICE float name(float a, float b) {                                        \
        float result;                                                            \
        asm(instruction " %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));         \
        return result;                                                           \
    }
IEEE_OPERATION(ieee_add, "add.rn.f32")
IEEE_OPERATION(ieee_sub, "sub.rn.f32")
IEEE_OPERATION(ieee_mul, "mul.rn.f32")
IEEE_OPERATION(ieee_div, "div.rn.f32")
IEEE_OPERATION(ieee_min, "min.f32")
IEEE_OPERATION(ieee_max, "max.f32")

DEVICE float ieee_narrow(double value) {
    float result;
    asm("cvt.rn.f32.f64 %0, %1;" : "=f"(result) : "d"(value));
    return result;
}

DEVICE double ieee_widen(float value) {
    double result;
    asm("cvt.f64.f32 %0, %1;" : "=d"(result) : "f"(value));
    return result;
}
