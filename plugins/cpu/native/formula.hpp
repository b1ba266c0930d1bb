// Elementwise nodes that are computed together, in the cache, by one stage.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <array>
#include <vector>

#include "native/kernels/functions.hpp"

namespace trainhost::cpu {

// Each node brings at most two new operands besides the first's.
inline constexpr size_t kMostFusedNodes = 12;
inline constexpr size_t kMostTerms = (3 * kMostFusedNodes) + 1;

struct Formula {
  struct Term {
    enum class Kind : uint8_t { input, number, function };
    Kind kind = Kind::function;
    kernels::Function function = kernels::Function::detach;
    float parameter = 0;            // the number, or the function's
    std::array<int, 3> operands{};  // a function's earlier terms
    size_t input = 0;               // among the stage's
    sdk::Shape broadcast_to{};      // of an input, unless it has the result's elements

    int operand_count() const {
      return kind == Kind::function ? kernels::operand_count(function) : 0;
    }
  };

  // For each term, whether the result's gradient reaches it.
  std::vector<bool> reached() const {
    std::vector<bool> found(terms.size());
    found.back() = true;
    for (size_t i = terms.size(); i-- > 0;) {
      for (int k = 0; found[i] && k < terms[i].operand_count(); ++k) {
        if (kernels::passes_gradient(terms[i].function, k)) found[terms[i].operands[k]] = true;
      }
    }
    return found;
  }

  std::vector<Term> terms;  // the last is the result
};

}  // namespace trainhost::cpu
