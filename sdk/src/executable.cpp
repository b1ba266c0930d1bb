#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/executable.hpp>

#include <algorithm>
#include <cmath>

namespace trainhost::sdk {

namespace {

void check_step_labels(const Program& program, const Batch& batch) {
  const int64_t steps = element_count(program.values[program.targets[0]].shape);
  const int64_t classes = element_count(program.input_of(program.loss).shape) / steps /
                          std::max<int64_t>(program.loss.integer_or("members", 1), 1);
  for (const float label :
       std::span(static_cast<const float*>(batch.targets[0]), batch.samples * steps)) {
    if (label >= -1 && label < static_cast<float>(classes) && label == std::floor(label)) continue;
    throw Error(TH_INVALID, "the label " + std::to_string(label) +
                                " is no whole number from -1 to " + std::to_string(classes - 1));
  }
}

}  // namespace

void check_labels(const Program& program, const Batch& batch) {
  if (program.loss.op == "step_cross_entropy") return check_step_labels(program, batch);
  if (program.loss.op != "cross_entropy") return;
  const int64_t classes = program.input_of(program.loss).shape.at(0) /
                          std::max<int64_t>(program.loss.integer_or("members", 1), 1);
  const std::span labels(static_cast<const int64_t*>(batch.targets[0]), batch.samples);
  const auto [lowest, highest] = std::ranges::minmax(labels);
  if (lowest < 0 || highest >= classes) {
    throw Error(TH_INVALID, "the label " + std::to_string(lowest < 0 ? lowest : highest) +
                                " is outside 0 to " + std::to_string(classes - 1));
  }
}

std::vector<State> standard_state(const Program& program, const Optimizer& optimizer) {
  std::vector<State> state;
  for (size_t index = 0; index < program.variables.size(); ++index) {
    const Variable& variable = program.variables[index];
    const auto add = [&](const std::string& prefix, State::Kind kind, size_t slot) {
      state.push_back({prefix + variable.name, variable.shape, kFloat32, kind, index, slot});
    };
    add("", State::Kind::variable, 0);
    if (!variable.is_parameter) continue;
    add("gradient/", State::Kind::gradient, 0);
    for (size_t slot = 0; slot < optimizer.slots.size(); ++slot) {
      add("optimizer/" + optimizer.slots[slot] + "/", State::Kind::slot, slot);
    }
  }
  state.push_back({"optimizer/step", {program.group_count}, kInt64, State::Kind::step_counts});
  return state;
}

void Executable::reduce(int64_t /*own_samples*/, int64_t /*all_samples*/) {
  throw Error(TH_UNSUPPORTED, "the " + backend() + " backend leaves reductions to the host");
}

void Executable::write_samples(int64_t /*first*/, const Batch& /*batch*/) {
  throw Error(TH_UNSUPPORTED, "the " + backend() + " backend keeps no samples");
}

void Executable::train_on_rows(std::span<const int64_t> /*rows*/, int64_t /*first_place*/,
                               const Step& /*step*/, bool /*updates*/) {
  throw Error(TH_UNSUPPORTED, "the " + backend() + " backend keeps no samples");
}

void ResultQueue::push(const ThResult& result) {
  if (pushed_ - popped_ == ring_.size()) {
    throw Error(TH_INVALID, "more than " + std::to_string(ring_.size()) + " results are unread");
  }
  ring_[pushed_++ % ring_.size()] = result;
}

std::optional<ThResult> ResultQueue::pop() {
  if (popped_ == pushed_) return std::nullopt;
  return ring_[popped_++ % ring_.size()];
}

}  // namespace trainhost::sdk
