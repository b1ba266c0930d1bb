#include "native/samples.hpp"

#include <cstring>

namespace trainhost::cpu {

KeptSamples::KeptSamples(const sdk::Program& program, int64_t count)
    : inputs_(program.inputs.size()) {
  for (const std::vector<int32_t>* values : {&program.inputs, &program.targets}) {
    for (const int32_t index : *values) {
      const sdk::Value& value = program.values[index];
      row_bytes_.push_back(sdk::element_count(value.shape) * value.dtype.bits / 8);
      data_.push_back(tensors_.emplace_back(count * row_bytes_.back()).data());
    }
  }
}

void KeptSamples::write(int64_t first, const sdk::Batch& batch) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    std::memcpy(&tensors_[i][first * row_bytes_[i]],
                i < inputs_ ? batch.inputs[i] : batch.targets[i - inputs_],
                batch.samples * row_bytes_[i]);
  }
}

sdk::Batch KeptSamples::batch(int64_t samples, int64_t first_place) const {
  return {samples, first_place, std::span(data_).first(inputs_), std::span(data_).subspan(inputs_)};
}

}  // namespace trainhost::cpu
