// The ops that the native backend runs, and how.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <string_view>
#include <vector>

#include "native/kernels/functions.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {

struct NativeOp {
  enum class Kind : uint8_t {
    leaf,         // a variable or a constant, which is read where it is
    reshape,      // the elements are in that order already
    tail,         // applied as its input is read
    elementwise,  // a term of a formula
    spans,        // a stage that takes tensors of any shape, and scalars
    regions       // a stage that needs activations with its own channels
  };

  Kind kind;
  std::vector<std::string_view> attributes{};
  StageMaker* make = nullptr;
  // Of an elementwise op or a ReLU. Its parameter is the first attribute, if it has one.
  kernels::Function function = kernels::Function::detach;
};

// Throws TH_UNSUPPORTED for an op, an attribute or a form that it lacks.
const NativeOp& find_native_op(const sdk::Program& program, const sdk::Node& node);

}  // namespace trainhost::cpu
