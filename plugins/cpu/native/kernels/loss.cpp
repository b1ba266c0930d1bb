#include "native/kernels/loss.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/loss.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

float cross_entropy(float* logits, Index classes, const int64_t* labels, Index samples,
                    float factor, float smoothing) {
  const hn::RebindToSigned<Floats> integers;
  std::array<int32_t, kLanes> narrow_labels{};
  for (Index i = 0; i < samples; ++i) narrow_labels[i] = static_cast<int32_t>(labels[i]);
  const auto label = hn::LoadU(integers, narrow_labels.data());

  Vector highest = load(logits);
  Vector of_label = zero();
  Vector mean = zero();
  Vector poison = zero();  // 0, or NaN after a logit that Max and Exp would hide
  for (int32_t c = 0; c < classes; ++c) {
    const Vector x = load(logits + (c * kLanes));
    const Mask is_label = hn::RebindMask(kFloats, hn::Eq(label, hn::Set(integers, c)));
    highest = hn::Max(highest, x);
    of_label = hn::IfThenElse(is_label, x, of_label);
    mean = hn::MulAdd(x, splat(1 / static_cast<float>(classes)), mean);
    poison = hn::MulAdd(x, zero(), poison);
  }
  Vector total = zero();
  for (Index c = 0; c < classes; ++c) {
    const Vector weight = hn::Exp(kFloats, hn::Sub(load(logits + (c * kLanes)), highest));
    store(weight, logits + (c * kLanes));
    total = hn::Add(total, weight);
  }
  const Mask real = first_lanes(samples);
  const float of_others = smoothing / static_cast<float>(classes);
  const Vector reciprocal = hn::Div(splat(1), total);
  for (int32_t c = 0; c < classes; ++c) {
    const Mask is_label = hn::RebindMask(kFloats, hn::Eq(label, hn::Set(integers, c)));
    const Vector wanted =
        hn::IfThenElse(is_label, splat(1 - smoothing + of_others), splat(of_others));
    const Vector error = hn::MulSub(load(logits + (c * kLanes)), reciprocal, wanted);
    store(hn::IfThenElseZero(real, hn::Mul(error, splat(factor))), logits + (c * kLanes));
  }
  const Vector expected = hn::MulAdd(hn::Sub(mean, of_label), splat(smoothing), of_label);
  const Vector loss = hn::Add(hn::Log(kFloats, total), hn::Sub(highest, expected));
  return hn::ReduceSum(kFloats, hn::IfThenElseZero(real, hn::Add(loss, poison)));
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(cross_entropy);

float cross_entropy(float* logits, Index classes, const int64_t* labels, Index samples,
                    float factor, float smoothing) {
  return HWY_DYNAMIC_DISPATCH(cross_entropy)(logits, classes, labels, samples, factor, smoothing);
}

}  // namespace trainhost::cpu::kernels
#endif
