// The language of a composite's steps, which is a small part of Python. configs/ops/README.md
// describes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/setting.hpp"

namespace trainhost {

struct Term {
  enum class Kind : uint8_t {
    integer,
    real,
    text,
    name,
    list,
    call,           // `text` is the function's name
    keyword,        // a call's NAME=VALUE
    operation,      // `text` is the operator, of one or two parts
    index,          // the list and the place
    range,          // the list, the start and the end
    choice,         // the condition, the value if it holds, and the value if not
    comprehension,  // the list and the value; `text` names the item
  };

  Kind kind = Kind::name;
  std::string text = "none";
  std::vector<Term> parts{};
  double number = 0;
};

struct Step {
  enum class Kind : uint8_t { assign, append, evaluate, give, branch, loop };

  Kind kind = Kind::evaluate;
  std::string name{};  // that is assigned, or the loop's item
  Term term{};
  std::vector<Step> body{};
};

// Both reject bad syntax, with the setting's place.
Term parse_term(const Setting& setting);
std::vector<Step> parse_steps(const Setting& list);

}  // namespace trainhost
