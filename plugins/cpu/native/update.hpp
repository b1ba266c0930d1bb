// From the threads' gradients to new parameters. Each thread keeps to its own slice of them.
#pragma once

#include "native/plan.hpp"
#include "native/team.hpp"

namespace trainhost::cpu {

class Update {
 public:
  explicit Update(Plan& plan);

  // Before a backward pass.
  void clear_gradients(const Pass& pass) const;
  // After it: adds the other threads' gradients to the first's.
  void gather_gradients(const Pass& pass) const;
  // Measures the norm and, if the outcome is TH_OUTCOME_DONE, clips and runs the optimizer.
  void apply(const Pass& pass, Team& team, bool losses_finite) const;

  // For one thread, after apply.
  double gradient_norm() const;
  void count_update(const sdk::Step& step) const;

 private:
  Range slice(const Pass& pass) const;
  void update_range(const Pass& pass, int32_t group, Range range, double norm) const;

  const Plan& plan_;
  Buffer<double> squares_;  // one a thread
};

}  // namespace trainhost::cpu
