#include "device.hpp"

namespace trainhost::cpu {

sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request) {
  const bool wants_less = request.precision.empty() ? request.mixed : request.precision != "fp32";
  sdk::PrecisionPolicy policy;
  if (wants_less) policy.reason = "the CPU plugin's backends compute in fp32 only";
  return policy;
}

sdk::PrecisionPolicy CpuDevice::resolve_precision(const sdk::Program& /*program*/,
                                                  const sdk::PrecisionRequest& request) {
  return choose_precision(request);
}

}  // namespace trainhost::cpu
