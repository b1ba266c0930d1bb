#include "native/kernels/layout.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <cctype>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/layout.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

Index lane_count() {
  return kLanes;
}

int64_t compiled_target() {
  return HWY_TARGET;
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(lane_count);
HWY_EXPORT(compiled_target);

namespace {

std::string target_name(int64_t target) {
  if (target == HWY_AVX3) return "avx512";
  if (target == HWY_NEON_WITHOUT_AES) return "neon";
  std::string name = hwy::TargetName(target);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

const std::vector<int64_t>& usable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

// Kept, since Highway asks the processor each time.
int64_t& allowed_targets() {
  static int64_t targets = hwy::SupportedTargets();
  return targets;
}

}  // namespace

NarrowVectors::NarrowVectors(bool narrows)
    : narrows_(narrows && (allowed_targets() & HWY_AVX2 & HWY_TARGETS) != 0) {
  if (narrows_) hwy::GetChosenTarget().Update(HWY_AVX2);
}

NarrowVectors::~NarrowVectors() {
  if (narrows_) hwy::GetChosenTarget().Update(allowed_targets());
}

Index lanes() {
  return HWY_DYNAMIC_DISPATCH(lane_count)();
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names(usable_targets().size());
  std::ranges::transform(usable_targets(), names.begin(), target_name);
  return names;
}

std::string instruction_set() {
  return target_name(HWY_DYNAMIC_DISPATCH(compiled_target)());
}

bool use_instruction_set(std::string_view name) {
  const auto found = std::ranges::find(usable_targets(), name, target_name);
  if (found == usable_targets().end() && !name.empty()) return false;
  const int64_t with_bf16 = name == "avx512" ? HWY_AVX3_ZEN4 : HWY_NEON_BF16;
  hwy::DisableTargets(name.empty() ? 0 : ~(*found | with_bf16));
  allowed_targets() = hwy::SupportedTargets();
  hwy::GetChosenTarget().Update(allowed_targets());  // that call has chosen among the disabled too
  return true;
}

}  // namespace trainhost::cpu::kernels
#endif
