// Runs a composite's steps, which add the nodes that it stands for.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "model/composites.hpp"
#include "model/step_values.hpp"

namespace trainhost {

class Tracer;

// Its methods throw TraceError.
class StepRunner {
 public:
  // The operands are the composite's inputs, and then its variables.
  StepRunner(Tracer& tracer, const Composite& composite, std::span<const Traced> operands,
             const sdk::Attributes& attributes);

  StepValue evaluate(const Term& term);
  Traced run();

 private:
  std::optional<StepValue> run(std::span<const Step> steps);
  StepValue compute(const Term& term);
  StepValue look_up(const std::string& name) const;
  StepValue part_of(const Term& term);
  StepValue operation(const Term& term);
  StepValue call(const Term& term);
  // A number, or a list of numbers, becomes a constant.
  Traced as_tensor(const StepValue& value);

  Tracer& tracer_;
  const Composite& composite_;
  std::map<std::string, StepValue> names_;
};

}  // namespace trainhost
