// From the threads' gradients to new parameters. Each thread keeps to its own slice of them.
#pragma once

#include <array>

#include "native/plan.hpp"

namespace trainhost::cpu {

// Whole vectors of one group's parameters.
struct ParameterArrays {
  Index count = 0;
  float* values = nullptr;
  const float* gradients = nullptr;
  std::array<float*, 3> slots{};  // in the optimizer's order
};

// Clips by the gradients' `norm`, and makes the group's update number `count`, from 1.
void update_parameters(const sdk::Optimizer& optimizer, const ThStep& step, const ThGroup& group,
                       int64_t count, double norm, const ParameterArrays& arrays);

class Update {
 public:
  explicit Update(Plan& plan);

  // After a backward pass: adds the other threads' gradients to the first's.
  void gather_gradients(const Pass& pass) const;
  // In that phase or a later one.
  void measure(const Pass& pass) const;
  // `norm` is needed only to clip by.
  void apply(const Pass& pass, double norm) const;

  // After the phase of measure.
  double gradient_norm() const;
  void count_update(const sdk::Step& step) const;

 private:
  // Calls body(group, range) for the parts of the slice that are not frozen.
  template <class Body>
  void for_ranges(const Pass& pass, const Body& body) const;

  const Plan& plan_;
  Buffer<double> squares_;  // one a thread
};

}  // namespace trainhost::cpu
