#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/executable.hpp>

namespace trainhost::sdk {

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
