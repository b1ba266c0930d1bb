#include "device.hpp"

namespace trainhost::mps {

kit::PrecisionFacts precision_facts(bool has_bf16) {
  if (has_bf16) return {{"bf16", "fp16"}, {}};
  return {{"fp16"}, {}};
}

sdk::PrecisionPolicy MpsDevice::resolve_precision(const sdk::Program& program,
                                                  const sdk::PrecisionRequest& request,
                                                  const sdk::CompileOptions& /*options*/) {
  return kit::choose_precision(request, precision_facts(has_bf16()), program);
}

}  // namespace trainhost::mps
