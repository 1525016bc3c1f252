// Reading a strided tensor, and turning its elements into unsigned keys that sort as the values do.
#pragma once
#include "ptx.cuh"

// Under 2**31 elements, at most 30 dimensions can be longer than one.
constexpr int MAX_VIEW_RANK = 32;

// Where the elements of a tensor lie, innermost dimension first. Rank 0 means contiguous.
struct View {
    i64 rank;
    i64 extents[MAX_VIEW_RANK];
    i64 byte_strides[MAX_VIEW_RANK];
};

template <class T> struct Tensor {
    const T* data;
    const View& view;

    // By position in C order.
    DEVICE T operator[](u32 position) const {
        i64 offset = (i64)position * sizeof(T);
        if (view.rank != 0) {
            offset = 0;
#pragma unroll 1
            for (int dimension = 0; dimension < (int)view.rank; ++dimension) {
                u32 extent = (u32)view.extents[dimension], outer = position / extent;
                offset += (i64)(position - outer * extent) * view.byte_strides[dimension];
                position = outer;
            }
        }
        return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(data) + offset);
    }
};

template <int SIZE> struct Unsigned;
template <> struct Unsigned<1> { typedef u8 Bits; typedef u32 Key; };
template <> struct Unsigned<2> { typedef u16 Bits; typedef u32 Key; };
template <> struct Unsigned<4> { typedef u32 Bits; typedef u32 Key; };
template <> struct Unsigned<8> { typedef u64 Bits; typedef u64 Key; };

enum Kind { UNSIGNED, SIGNED, FLOATING };

// Works on bit patterns only, so flush-to-zero cannot merge subnormals with zero.
template <int SIZE> struct Codec {
    typedef typename Unsigned<SIZE>::Bits Bits;
    typedef typename Unsigned<SIZE>::Key Key;
    static constexpr Key SIGN = Key(1) << (8 * SIZE - 1);
    static constexpr Key NAN_KEY = SIGN | (SIGN - 1);
    static constexpr Key INFINITE = Key(SIZE == 2 ? 0x7c00ull : SIZE == 4 ? 0x7f800000ull : 0x7ffull << 52);

    int kind;

    // Both zeros share a key, and all NaNs share the largest.
    DEVICE Key encode(Key bits) const {
        if (kind != FLOATING) return kind == SIGNED ? bits ^ SIGN : bits;
        Key magnitude = bits & (SIGN - 1);
        return magnitude > INFINITE ? NAN_KEY : bits & SIGN ? SIGN - magnitude : SIGN + magnitude;
    }

    // Whether several bit patterns have this key, so that `decode` cannot tell which was meant.
    DEVICE bool is_shared(Key key) const { return kind == FLOATING && (key == SIGN || key == NAN_KEY); }

    DEVICE Bits decode(Key key) const {
        if (kind != FLOATING) return Bits(kind == SIGNED ? key ^ SIGN : key);
        return Bits(key < SIGN ? (SIGN - key) | SIGN : key - SIGN);
    }
};

DEVICE int bit_length(u64 value) { return 64 - __clzll((i64)value); }
