// One stage's use of a value: an activation, or the scalars of a shared value, which read as the
// same in every lane.
#pragma once

#include <memory>

#include "native/activation.hpp"

namespace trainhost::cpu {

struct Operand {
  sdk::Shape shape;
  bool learns = false;  // the stage's gradient passes through it to a parameter
  std::shared_ptr<const Activation> activation{};
  bool accumulates = false;  // a later stage uses it too, and so writes its gradient first
  // Without an activation:
  const Variables* variables = nullptr;
  Placement placement{};

  Index elements() const { return sdk::element_count(shape); }
  bool needs_gradient(const Pass& pass) const {
    return learns && (activation == nullptr || activation->needs_gradient(pass));
  }

  // For a stage that works on regions, and so always gets an activation.
  const Activation* operator->() const { return activation.get(); }
  void write_region(const Pass& pass, const Region& region, kernels::Rows in) const {
    activation->write_gradient(pass, region, in, accumulates);
  }

  // As an activation's.
  void read(const Pass& pass, const Span& span, kernels::Rows out) const;
  const float* values(const Pass& pass, const Span& span, float* scratch) const;
  float* gradient_room(const Span& span, float* scratch) const;
  void write_gradient(const Pass& pass, const Span& span, kernels::Rows gradient) const;
};

}  // namespace trainhost::cpu
