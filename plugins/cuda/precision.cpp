#include "device.hpp"

namespace trainhost::cuda {

sdk::PrecisionPolicy CudaDevice::resolve_precision(const sdk::Program& program,
                                                   const sdk::PrecisionRequest& request,
                                                   const sdk::CompileOptions& /*options*/) {
  return kit::choose_precision(request, precision_facts(facts_.capability), program);
}

}  // namespace trainhost::cuda
