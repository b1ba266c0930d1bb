// What a composite's steps compute with, and the operators and functions on all but tensors.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "model/traced.hpp"

namespace trainhost {

// An argument or an operand that is not given.
struct LeftOut {
  std::string name{};
};

// Each accessor throws TraceError for a value of another type.
struct StepValue {
  using None = LeftOut;
  using List = std::vector<StepValue>;

  template <class Held>
  bool is() const {
    return std::holds_alternative<Held>(held);
  }
  int64_t integer() const;
  double real() const;  // of an integer too
  const List& list() const;
  const Traced& tensor() const;
  sdk::Shape integers() const;
  bool is_true() const;
  sdk::Attribute attribute() const;

  std::variant<None, int64_t, double, std::string, List, Traced> held{};
};

StepValue list_of(std::span<const int64_t> numbers);

// `sign` is an operator of two numbers, texts or lists.
StepValue operate(const std::string& sign, const StepValue& left, const StepValue& right);

// Empty if there is no such function, for the name is then an op's.
std::optional<StepValue> call_function(const std::string& name, const StepValue::List& arguments);

}  // namespace trainhost
