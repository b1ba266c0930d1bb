#include <trainhost/sdk/device.hpp>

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

}  // namespace trainhost::sdk
