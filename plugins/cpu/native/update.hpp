// From the threads' gradients to new parameters. Each thread keeps to its own slice of them.
#pragma once

#include "native/plan.hpp"

namespace trainhost::cpu {

class Update {
 public:
  explicit Update(Plan& plan);

  // After a backward pass: adds the other threads' gradients to the first's.
  void gather_gradients(const Pass& pass) const;
  // In that phase or a later one.
  void measure(const Pass& pass) const;
  // Clips by the gradients' `norm`, and runs the optimizer.
  void apply(const Pass& pass, double norm) const;

  // After the phase of measure.
  double gradient_norm() const;
  void count_update(const sdk::Step& step) const;

 private:
  // Calls body(group, range) for the parts of the slice that are not frozen.
  template <class Body>
  void for_ranges(const Pass& pass, const Body& body) const;
  void update_range(const Pass& pass, int32_t group, Range range, double norm) const;

  const Plan& plan_;
  Buffer<double> squares_;  // one a thread
};

}  // namespace trainhost::cpu
