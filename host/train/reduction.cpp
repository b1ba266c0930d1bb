#include "train/reduction.hpp"

#include <algorithm>

namespace trainhost {

Reduction::Reduction(const Replica& replica) : replica_(replica) {
  if (!replica.ranks.are_several() || replica.device.reduces()) return;
  size_t gradient_count = 0;
  size_t buffer_count = 0;
  for (const sdk::Variable& variable : replica.model.program.variables) {
    if (replica.model.learns(variable)) {
      gradient_entries_.push_back({"gradient/" + variable.name, sdk::kFloat32, variable.shape});
      gradient_count += sdk::element_count(variable.shape);
    } else if (!variable.is_parameter) {
      buffer_entries_.push_back({variable.name, sdk::kFloat32, variable.shape});
      buffer_count += sdk::element_count(variable.shape);
    }
  }
  gradients_.resize(gradient_count);
  buffers_.resize(buffer_count);
  weighted_.resize(buffer_count);
}

void Reduction::read(const std::vector<StateEntry>& entries, std::vector<float>& values) const {
  float* next = values.data();
  for (const StateEntry& entry : entries) {
    replica_.executable.read_state(entry, next);
    next += sdk::element_count(entry.shape);
  }
}

void Reduction::write(const std::vector<StateEntry>& entries, const std::vector<float>& values) {
  const float* next = values.data();
  for (const StateEntry& entry : entries) {
    replica_.executable.write_state(entry, next);
    next += sdk::element_count(entry.shape);
  }
}

void Reduction::operator()(int64_t own_samples, int64_t all_samples) {
  if (!replica_.ranks.are_several()) return;
  if (replica_.device.reduces()) {
    const Watchdog::Watch watch = replica_.ranks.watch();
    replica_.executable.reduce(own_samples, all_samples);
    replica_.device.synchronize();
    return;
  }
  if (own_samples > 0) {
    read(gradient_entries_, gradients_);
  } else {
    std::ranges::fill(gradients_, 0.0F);
  }
  replica_.ranks.all_reduce(gradients_);
  write(gradient_entries_, gradients_);

  if (buffers_.empty()) return;
  read(buffer_entries_, buffers_);
  std::ranges::transform(buffers_, weighted_.begin(),
                         [&](double value) { return value * static_cast<double>(own_samples); });
  replica_.ranks.all_reduce(weighted_);
  std::ranges::transform(weighted_, buffers_.begin(), [&](double sum) {
    return static_cast<float>(sum / static_cast<double>(all_samples));
  });
  write(buffer_entries_, buffers_);
}

void Reduction::and_update(int64_t own_samples, int64_t all_samples, const ThStep& step,
                           const std::function<void(const ThResult&)>& take) {
  Executable& executable = replica_.executable;
  const auto update = [&] {
    executable.apply_update(step);
    if (replica_.device.reduces()) replica_.device.synchronize();
    while (const auto result = executable.next_result(true)) take(*result);
  };
  if (!replica_.device.reduces()) {
    (*this)(own_samples, all_samples);
    update();
    return;
  }
  replica_.ranks.barrier();
  const Watchdog::Watch watch = replica_.ranks.watch();
  executable.reduce(own_samples, all_samples);
  update();
}

}  // namespace trainhost
