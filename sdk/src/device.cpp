#include <trainhost/sdk/device.hpp>
#include <trainhost/sdk/error.hpp>

namespace trainhost::sdk {

PrecisionPolicy decode_precision(const ThPrecisionPolicy* policy) {
  const ThPrecisionPolicy record = read_record(policy);
  const std::string_view precision = field_text(record.precision);
  return {.precision = std::string(precision.empty() ? "fp32" : precision),
          .loss_scaling = record.loss_scaling != 0,
          .reason = std::string(field_text(record.reason))};
}

ThPrecisionPolicy encode_precision(const PrecisionPolicy& policy) {
  auto record = blank_record<ThPrecisionPolicy>();
  record.loss_scaling = policy.loss_scaling ? 1 : 0;
  set_field(record.precision, policy.precision);
  set_field(record.reason, policy.reason);
  return record;
}

Assumption Device::assume(const Hardware& /*hardware*/, const Program& /*program*/,
                          const PrecisionRequest& /*request*/, const CompileOptions& /*options*/) {
  throw Error(TH_UNSUPPORTED, "it knows only its own device");
}

std::vector<std::string> Device::layer_precisions(const Program& /*program*/,
                                                  const PrecisionPolicy& /*policy*/,
                                                  bool /*assumed*/) {
  return {};
}

}  // namespace trainhost::sdk
