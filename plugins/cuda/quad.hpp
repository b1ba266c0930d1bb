// Four floats, which a GPU loads and stores at once. Both nvcc and the host's compiler read this.
#pragma once

#include <array>
#include <cstddef>

#ifdef __CUDACC__
#define TH_KERNEL __device__ __forceinline__
#define TH_PRAGMA(words) _Pragma(#words)
#define TH_UNROLL(times) TH_PRAGMA(unroll times)
#else
#define TH_KERNEL inline
#define TH_UNROLL(times)
#endif

namespace trainhost::cuda {

struct alignas(16) Quad {
  std::array<float, 4> lanes;

  constexpr float& operator[](int lane) { return lanes[lane]; }
  constexpr float operator[](int lane) const { return lanes[lane]; }
};

template <size_t Count>
using Quads = std::array<Quad, Count>;

// The quad of lane_value(0) to lane_value(3).
template <class Function>
TH_KERNEL Quad by_lane(const Function& lane_value) {
  return {{lane_value(0), lane_value(1), lane_value(2), lane_value(3)}};
}

TH_KERNEL Quad operator+(Quad a, Quad b) {
  return by_lane([&](int j) { return a[j] + b[j]; });
}

TH_KERNEL Quad operator-(Quad a, Quad b) {
  return by_lane([&](int j) { return a[j] - b[j]; });
}

TH_KERNEL Quad operator*(Quad a, Quad b) {
  return by_lane([&](int j) { return a[j] * b[j]; });
}

TH_KERNEL Quad operator*(Quad a, float factor) {
  return by_lane([&](int j) { return a[j] * factor; });
}

TH_KERNEL void operator+=(Quad& a, Quad b) {
  a = a + b;
}

TH_KERNEL float sum_of(Quad a) {
  return (a[0] + a[1]) + (a[2] + a[3]);
}

}  // namespace trainhost::cuda
