#include "model/step_syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace trainhost {
namespace {

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

size_t token_length(std::string_view rest) {
  if (rest[0] == '\'') return std::min(rest.find('\'', 1), rest.size() - 1) + 1;
  for (const std::string_view pair : {"//", "==", "!=", "<=", ">=", "+="}) {
    if (rest.starts_with(pair)) return 2;
  }
  const bool is_number = std::isdigit(static_cast<unsigned char>(rest[0])) != 0;
  size_t length = 0;
  while (length < rest.size() &&
         (is_word_character(rest[length]) ||
          (is_number && (rest[length] == '.' || (rest[length] == '-' && rest[length - 1] == 'e')))))
    ++length;
  return std::max<size_t>(length, 1);
}

class StepParser {
 public:
  StepParser(const Setting& place, std::string_view text) : place_(place) {
    for (text = trimmed(text); !text.empty(); text = trimmed(text.substr(tokens_.back().size())))
      tokens_.emplace_back(text.substr(0, token_length(text)));
  }

  Term whole_term() {
    Term result = term();
    if (!peek().empty()) place_.reject("did not expect " + quote(peek()));
    return result;
  }

  Step step() {
    using enum Step::Kind;
    Step result;
    if (take("return")) {
      result.kind = give;
    } else if (take("if")) {
      result.kind = branch;
    } else if (take("for")) {
      result = {loop, next()};
      expect("in");
    } else if (peek(1) == "=" || peek(1) == "+=") {
      result = {peek(1) == "=" ? assign : append, next()};
      next();
    }
    result.term = whole_term();
    return result;
  }

 private:
  using Kind = Term::Kind;

  std::string peek(size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }
  std::string next() {
    if (at_ == tokens_.size()) place_.reject("this step ends too early");
    return tokens_[at_++];
  }
  bool take(std::string_view token) {
    if (peek() != token) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) place_.reject(fmt::format("expected {} before {}", token, quote(peek())));
  }

  Term term() {
    Term value = operation(0);
    if (!take("if")) return value;
    Term condition = operation(0);
    expect("else");
    return {Kind::choice, "", {std::move(condition), std::move(value), term()}};
  }

  // From the operators that bind least.
  Term operation(size_t level) {
    static const std::array<std::vector<std::string_view>, 5> levels{
        {{"or"}, {"and"}, {"==", "!=", "<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "//", "%"}}};
    if (level == levels.size())
      return take("-") ? Term{Kind::operation, "-", {operation(level)}} : indexed();
    if (level == 2 && take("not")) return {Kind::operation, "not", {operation(level)}};
    Term left = operation(level + 1);
    while (std::ranges::count(levels[level], peek()) > 0) {
      std::string sign = next();
      left = {Kind::operation, std::move(sign), {std::move(left), operation(level + 1)}};
    }
    return left;
  }

  Term indexed() {
    Term value = atom();
    while (take("[")) {
      value = {Kind::index, "", {std::move(value), peek() == ":" ? Term() : term()}};
      if (take(":")) {
        value.kind = Kind::range;
        value.parts.push_back(peek() == "]" ? Term() : term());
      }
      expect("]");
    }
    return value;
  }

  Term atom() {
    const std::string token = next();
    if (token == "(") {
      Term inner = term();
      expect(")");
      return inner;
    }
    if (token == "[") return list();
    if (token[0] == '\'') return {Kind::text, token.substr(1, token.size() - 2)};
    if (std::isdigit(static_cast<unsigned char>(token[0])) != 0) {
      const std::optional<double> number = parse_real(token);
      if (!number) place_.reject(quote(token) + " is no number");
      const bool is_whole = token.find_first_of(".e") == std::string::npos;
      return {is_whole ? Kind::integer : Kind::real, "", {}, *number};
    }
    if (!is_word_character(token[0])) place_.reject("did not expect " + quote(token));
    if (!take("(")) return {Kind::name, token};
    Term call{Kind::call, token};
    while (!take(")")) {
      if (!call.parts.empty()) expect(",");
      if (peek(1) != "=") {
        call.parts.push_back(term());
        continue;
      }
      std::string keyword = next();
      next();
      call.parts.push_back({Kind::keyword, std::move(keyword), {term()}});
    }
    return call;
  }

  Term list() {
    Term result{Kind::list, ""};
    while (!take("]")) {
      if (result.parts.size() == 1 && take("for")) {
        result = {Kind::comprehension, next(), {std::move(result.parts)}};
        expect("in");
        result.parts.insert(result.parts.begin(), operation(0));
        expect("]");
        break;
      }
      if (!result.parts.empty()) expect(",");
      result.parts.push_back(term());
    }
    return result;
  }

  const Setting& place_;
  std::vector<std::string> tokens_;
  size_t at_ = 0;
};

}  // namespace

Term parse_term(const Setting& setting) {
  return StepParser(setting, setting.as_text()).whole_term();
}

std::vector<Step> parse_steps(const Setting& list) {
  std::vector<Step> steps;
  for (const Setting& item : list.as_list()) {
    const bool has_body = item.kind == Setting::Kind::map && item.items.size() == 1;
    Step& step =
        steps.emplace_back(StepParser(item, has_body ? item.items[0].key : item.as_text()).step());
    if (has_body != (step.kind == Step::Kind::branch || step.kind == Step::Kind::loop))
      item.reject("an `if` or a `for`, and nothing else, ends with a colon and a list of steps");
    if (has_body) step.body = parse_steps(item.items[0]);
  }
  return steps;
}

}  // namespace trainhost
