#include "model/expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

// In doubles, which hold every value up to the limit exactly and cannot overflow past it.
class Expression {
 public:
  Expression(const Setting& setting, const Sizes& sizes)
      : setting_(setting), text_(setting.text), sizes_(sizes) {}

  int64_t evaluate() {
    if (text_.size() > 500) reject("it is longer than 500 characters");
    const double value = sum();
    skip_spaces();
    if (at_ < text_.size()) reject("expected + - * or / before " + quote(text_.substr(at_)));
    return static_cast<int64_t>(value);
  }

 private:
  [[noreturn]] void reject(const std::string& problem) const {
    setting_.reject(fmt::format("in {}, {}", quote(text_), problem));
  }

  void skip_spaces() { at_ = std::min(text_.find_first_not_of(' ', at_), text_.size()); }

  // The next character if it is one of `marks`, and else 0.
  char take(std::string_view marks) {
    skip_spaces();
    return at_ < text_.size() && marks.find(text_[at_]) != std::string_view::npos ? text_[at_++]
                                                                                  : '\0';
  }

  double checked(double value) const {
    if (!(std::abs(value) < 0x1p48)) reject("a size is too large, or is divided by 0");
    return value;
  }

  double sum() {
    double value = product();
    while (const char sign = take("+-"))
      value = checked(sign == '+' ? value + product() : value - product());
    return value;
  }

  double product() {
    double value = operand();
    while (const char sign = take("*/")) {
      value = checked(sign == '*' ? value * operand() : std::floor(value / operand()));
    }
    return value;
  }

  double operand() {
    const bool is_marked = take("$") != 0;
    if (take("(") != 0) {
      const double value = sum();
      if (take(")") == 0) reject("a bracket is not closed");
      return value;
    }
    if (is_marked) return named_size();
    const size_t start = at_;
    at_ = std::min(text_.find_first_not_of("0123456789", at_), text_.size());
    if (at_ == start) reject("expected a whole number or a $name");
    return checked(parse_real(text_.substr(start, at_ - start)).value_or(0));
  }

  double named_size() {
    const size_t start = at_;
    at_ = end_of_name(text_, start - 1);
    const std::string name = text_.substr(start, at_ - start);
    if (const auto found = sizes_.find(name); found != sizes_.end()) {
      return checked(static_cast<double>(found->second));
    }
    std::vector<std::string> names;
    for (const auto& [known, size] : sizes_) names.push_back("$" + known);
    reject(fmt::format("${} is unknown; {}", name, suggest("$" + name, names)));
  }

  const Setting& setting_;
  const std::string& text_;
  const Sizes& sizes_;
  size_t at_ = 0;
};

}  // namespace

size_t end_of_name(const std::string& text, size_t dollar) {
  constexpr const char* kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  return std::min(text.find_first_not_of(kLetters, dollar + 1), text.size());
}

void evaluate_sizes(Setting& layer, const Sizes& sizes) {
  if (layer.text.find('$') != std::string::npos) {
    layer.text = std::to_string(Expression(layer, sizes).evaluate());
  }
  const bool is_residual = layer.find("op") != nullptr && layer.find("op")->is("residual");
  for (Setting& item : layer.items) {
    if (item.key != "layers" && item.key != "branches" &&
        !(is_residual && item.key == "downsample"))
      evaluate_sizes(item, sizes);
  }
}

}  // namespace trainhost
