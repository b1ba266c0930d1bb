// The composites: one YAML file each, in configs/ops, whose README describes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/ops.hpp"
#include "model/step_syntax.hpp"

namespace trainhost {

struct Composite {
  // How a YAML layer makes one of its variables.
  struct Variable {
    std::string name;
    Term shape{};
    Term centre{};
    Term spread{};
    std::optional<Term> condition{};
    bool is_fitted = false;  // it is set from the training data, and does not learn
  };

  std::string name;
  const Op* layer = nullptr;  // its row of layer_ops, if it is one of ABI 1.0's layers
  std::vector<std::string> inputs{};
  std::vector<Variable> variables{};  // one called `weights` is the list of them all
  std::vector<Argument> arguments{};  // the row's, and then the file's own
  std::vector<std::pair<std::string, Term>> implied{};  // arguments that follow from the operands
  std::optional<Term> rank{};   // the last dimensions, on which it acts; all before are alike
  std::optional<Term> plain{};  // whether it may be a node; else its steps take its place at once
  bool is_layer = false;        // whether YAML may name it
  std::vector<Step> steps{};
};

// Both read the installed files, once. Null if there is none of this name.
const Composite* find_composite(const std::string& name);
const std::vector<std::string>& composite_names();

}  // namespace trainhost
