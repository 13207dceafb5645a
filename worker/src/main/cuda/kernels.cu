// The GPU's kernels, which give the very bits that the CPU's do. After a change, run scripts/ptx.sh.
//
// The tests also compile this file for the host, so it uses no more of CUDA than the grid's indices.
#include <stdint.h>

#include <type_traits>

namespace {

// Every kernel takes one of these by value. Launcher.java fills them in, word by word.
struct Fold {
  uint64_t target;
  uint64_t sources;  // The address of a table of addresses.
  uint64_t source_count;
  uint64_t count;
  uint64_t head;  // The elements before the first at which every address suits a wide access.
  uint64_t op;
  uint64_t divisor;
};

struct Fill {
  uint64_t target;
  uint64_t bytes;
  uint64_t word;  // What an aligned word holds afterwards.
};

enum Op { kSum, kProduct, kMin, kMax, kAnd, kOr, kXor };

constexpr int kWideBytes = 16;

template <class Element, int kLanes>
struct alignas(sizeof(Element) * kLanes) Pack {
  Element lane[kLanes];
};

#ifdef __CUDACC__
// The one door to memory. The tests put another in its place, which checks each access.
template <class T>
__device__ T& at(uint64_t address) {
  return *static_cast<T*>(__cvta_global_to_generic(address));
}

__device__ float half_to_float(uint16_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

__device__ uint16_t float_to_half(float value) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}
#endif

template <class To, class From>
__device__ To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A type says how its elements are stored, and in what they are folded.
template <class S, class W>
struct Plain {
  using Stored = S;
  using Wide = W;
  static __device__ Wide widen(Stored stored) { return stored; }
  static __device__ Stored narrow(Wide wide) { return static_cast<Stored>(wide); }
};

using FLOAT32 = Plain<float, float>;
using FLOAT64 = Plain<double, double>;
using INT8 = Plain<int8_t, int64_t>;
using UINT8 = Plain<uint8_t, int64_t>;
using INT16 = Plain<int16_t, int64_t>;
using INT32 = Plain<int32_t, int64_t>;
using INT64 = Plain<int64_t, int64_t>;

// On 0 and 1, every operator but kSum is logical; Launcher.java asks for kOr in its place.
struct BOOL : UINT8 {
  static __device__ Wide widen(Stored stored) { return stored != 0; }
};

struct FLOAT16 : Plain<uint16_t, float> {
  static __device__ Wide widen(Stored stored) { return half_to_float(stored); }
  static __device__ Stored narrow(Wide wide) { return float_to_half(wide); }
};

struct BFLOAT16 : Plain<uint16_t, float> {
  static __device__ Wide widen(Stored stored) { return bits_as<float>(uint32_t{stored} << 16); }

  // Rounding could carry a NaN's payload into its exponent and sign.
  static __device__ Stored narrow(Wide wide) {
    uint32_t bits = bits_as<uint32_t>(wide);
    return wide != wide ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

// As in Arithmetic.java: rounding this to 16 bits equals rounding the value once.
__device__ float round_to_odd(double value) {
  float nearest = static_cast<float>(value);
  uint32_t bits = bits_as<uint32_t>(nearest);
  if (value < 0 ? nearest < value : nearest > value) return bits_as<float>((bits - 1) | 1);
  return nearest == value || value != value ? nearest : bits_as<float>(bits | 1);
}

template <class To, class Wide>
__device__ typename To::Stored narrow_once(Wide wide) {
  if constexpr (std::is_same_v<Wide, double> && sizeof(typename To::Stored) == 2) {
    return To::narrow(round_to_odd(wide));
  } else {
    return To::narrow(wide);
  }
}

__device__ bool has_sign(float value) { return bits_as<int32_t>(value) < 0; }
__device__ bool has_sign(double value) { return bits_as<int64_t>(value) < 0; }

// As Java's Math.min and Math.max, unlike the GPU's own: a NaN wins, and -0 is less than +0.
template <class Float>
__device__ Float combine(Op op, Float a, Float b) {
  switch (op) {
    case kSum: return a + b;
    case kProduct: return a * b;
    case kMin: return a != a || a < b || (a == b && has_sign(a)) ? a : b;
    default: return a != a || a > b || (a == b && has_sign(b)) ? a : b;
  }
}

__device__ int64_t combine(Op op, int64_t a, int64_t b) {
  switch (op) {
    case kSum: return static_cast<uint64_t>(a) + b;
    case kProduct: return static_cast<uint64_t>(a) * b;
    case kMin: return a < b ? a : b;
    case kMax: return a > b ? a : b;
    case kAnd: return a & b;
    case kOr: return a | b;
    default: return a ^ b;
  }
}

// With a constant operator, so that the choice is made once for all lanes.
template <Op kOp, class From, int kLanes>
__device__ void absorb(typename From::Wide* folded, const Pack<typename From::Stored, kLanes>& next) {
  for (int lane = 0; lane < kLanes; lane++) {
    folded[lane] = combine(kOp, folded[lane], From::widen(next.lane[lane]));
  }
}

// Reads every source before it writes, so the target may be one of them.
template <class From, class To, int kLanes>
__device__ void fold_at(const Fold& job, uint64_t index) {
  using In = Pack<typename From::Stored, kLanes>;
  using Out = Pack<typename To::Stored, kLanes>;
  uint64_t offset = index * sizeof(typename From::Stored);

  typename From::Wide folded[kLanes];
  In next = at<In>(at<uint64_t>(job.sources) + offset);
  for (int lane = 0; lane < kLanes; lane++) folded[lane] = From::widen(next.lane[lane]);

  // A conversion has one source.
  uint64_t source_count = std::is_same_v<From, To> ? job.source_count : 1;
#pragma unroll 1
  for (uint64_t source = 1; source < source_count; source++) {
    next = at<In>(at<uint64_t>(job.sources + source * sizeof(uint64_t)) + offset);
    switch (job.op) {
      case kSum: absorb<kSum, From>(folded, next); break;
      case kProduct: absorb<kProduct, From>(folded, next); break;
      case kMin: absorb<kMin, From>(folded, next); break;
      case kMax: absorb<kMax, From>(folded, next); break;
      case kAnd: absorb<kAnd, From>(folded, next); break;
      case kOr: absorb<kOr, From>(folded, next); break;
      default: absorb<kXor, From>(folded, next); break;
    }
  }

  if (job.divisor != 1) {
    for (auto& value : folded) value /= static_cast<typename From::Wide>(job.divisor);
  }
  Out out;
  for (int lane = 0; lane < kLanes; lane++) out.lane[lane] = narrow_once<To>(folded[lane]);
  at<Out>(job.target + index * sizeof(typename To::Stored)) = out;
}

// The mean of INT64s, as in LongMean.java: their upper halves' sum restores what the whole sum loses.
template <int kLanes>
__device__ void mean_at(const Fold& job, uint64_t index) {
  using Longs = Pack<int64_t, kLanes>;
  uint64_t offset = index * sizeof(int64_t);

  int64_t uppers[kLanes] = {};
  uint64_t lowers[kLanes] = {};
#pragma unroll 1
  for (uint64_t source = 0; source < job.source_count; source++) {
    Longs next = at<Longs>(at<uint64_t>(job.sources + source * sizeof(uint64_t)) + offset);
    for (int lane = 0; lane < kLanes; lane++) {
      uppers[lane] += next.lane[lane] >> 32;
      lowers[lane] += static_cast<uint32_t>(next.lane[lane]);
    }
  }

  int64_t divisor = job.divisor;
  Longs out;
  for (int lane = 0; lane < kLanes; lane++) {
    int64_t upper = uppers[lane] + static_cast<int64_t>(lowers[lane] >> 32);
    // Long division in two digits rounds down, so a negative sum with a remainder gets one more.
    int64_t round_up = upper < 0 ? divisor - 1 : 0;
    int64_t quotient = (upper - round_up) / divisor;
    uint64_t rest = (upper - quotient * divisor) << 32 | static_cast<uint32_t>(lowers[lane]);
    out.lane[lane] = (static_cast<uint64_t>(quotient) << 32) + (rest + round_up) / divisor;
  }
  at<Longs>(job.target + offset) = out;
}

// Shares the elements among the grid: packs from the head on, and singly those before and after.
template <int kLanes, class OnPack, class OnElement>
__device__ void sweep(uint64_t count, uint64_t head, OnPack on_pack, OnElement on_element) {
  uint64_t thread = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  uint64_t threads = uint64_t{gridDim.x} * blockDim.x;
  uint64_t packed = (count - head) / kLanes * kLanes;
#pragma unroll 1
  for (uint64_t index = thread * kLanes; index < packed; index += threads * kLanes) {
    on_pack(head + index);
  }
#pragma unroll 1
  for (uint64_t index = thread; index < count - packed; index += threads) {
    on_element(index < head ? index : index + packed);
  }
}

template <class From, class To>
__device__ void fold(const Fold& job) {
  constexpr int kFromBytes = sizeof(typename From::Stored);
  constexpr int kToBytes = sizeof(typename To::Stored);
  constexpr int kLanes = kWideBytes / (kFromBytes > kToBytes ? kFromBytes : kToBytes);
  if constexpr (std::is_same_v<From, INT64> && std::is_same_v<To, INT64>) {
    if (job.divisor != 1) {
      return sweep<kLanes>(
          job.count, job.head,
          [&](uint64_t index) { mean_at<kLanes>(job, index); },
          [&](uint64_t index) { mean_at<1>(job, index); });
    }
  }
  sweep<kLanes>(
      job.count, job.head,
      [&](uint64_t index) { fold_at<From, To, kLanes>(job, index); },
      [&](uint64_t index) { fold_at<From, To, 1>(job, index); });
}

}  // namespace

extern "C" __global__ void fill(Fill job) {
  uint64_t head = -job.target % kWideBytes;
  sweep<kWideBytes>(
      job.bytes, head < job.bytes ? head : job.bytes,
      [&](uint64_t index) { at<Pack<uint64_t, 2>>(job.target + index) = {job.word, job.word}; },
      [&](uint64_t index) { at<uint8_t>(job.target + index) = job.word >> (job.target + index) % 8 * 8; });
}

#define FOR_EACH_FOLD(X)                                                                    \
  X(FLOAT16, FLOAT16) X(BFLOAT16, BFLOAT16) X(FLOAT32, FLOAT32) X(FLOAT64, FLOAT64)         \
  X(INT8, INT8) X(UINT8, UINT8) X(INT16, INT16) X(INT32, INT32) X(INT64, INT64)             \
  X(BOOL, BOOL)                                                                             \
  X(FLOAT16, FLOAT32) X(FLOAT32, FLOAT16) X(BFLOAT16, FLOAT32) X(FLOAT32, BFLOAT16)         \
  X(FLOAT16, FLOAT64) X(FLOAT64, FLOAT16) X(BFLOAT16, FLOAT64) X(FLOAT64, BFLOAT16)         \
  X(FLOAT32, FLOAT64) X(FLOAT64, FLOAT32) X(FLOAT16, BFLOAT16) X(BFLOAT16, FLOAT16)         \
  X(INT8, INT64) X(UINT8, INT64) X(INT16, INT64) X(INT32, INT64)                            \
  X(INT64, INT8) X(INT64, UINT8) X(INT64, INT16) X(INT64, INT32)

#define DEFINE_FOLD(From, To) \
  extern "C" __global__ void fold_##From##_##To(Fold job) { fold<From, To>(job); }

FOR_EACH_FOLD(DEFINE_FOLD)
