#include "model/step_values.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace trainhost {
namespace {

using List = StepValue::List;

// A list of positions becomes a constant of the program.
constexpr int64_t kLongestList = 1 << 20;

template <class Held>
const Held& held_as(const StepValue& value, const char* wanted) {
  if (const auto* held = std::get_if<Held>(&value.held)) return *held;
  if (const auto* none = std::get_if<StepValue::None>(&value.held))
    throw TraceError("{} is missing", none->name);
  throw TraceError("expected {}", wanted);
}

// Doubles hold these exactly, and their products cannot overflow one.
StepValue whole(double number) {
  if (!(std::abs(number) < 0x1p52)) throw TraceError("a size is too large, or is divided by 0");
  return {static_cast<int64_t>(number)};
}

StepValue truth(bool holds) {
  return {int64_t{holds ? 1 : 0}};
}

void check_length(double length) {
  if (length > kLongestList) throw TraceError("it would list more than {} positions", kLongestList);
}

bool are_equal(const StepValue& left, const StepValue& right) {
  if (left.is<List>()) return std::ranges::equal(left.list(), right.list(), are_equal);
  if (left.is<std::string>())
    return held_as<std::string>(left, "text") == held_as<std::string>(right, "text");
  return left.real() == right.real();
}

StepValue operate_on_list(const std::string& sign, List list, const StepValue& right) {
  const List part = sign == "+" ? right.list() : std::exchange(list, {});
  const int64_t times = sign == "+" ? 1 : right.integer();
  check_length(static_cast<double>(times) * static_cast<double>(part.size()));
  for (int64_t i = 0; i < times && !part.empty(); ++i)
    list.insert(list.end(), part.begin(), part.end());
  return {std::move(list)};
}

StepValue counted(const List& arguments) {
  const int64_t first = arguments.size() > 1 ? arguments[0].integer() : 0;
  const int64_t end = arguments.back().integer();
  check_length(static_cast<double>(end - first));
  List numbers;
  for (int64_t number = first; number < end; ++number) numbers.push_back({number});
  return {std::move(numbers)};
}

StepValue product(const List& arguments) {
  double count = 1;
  const StepValue& of = arguments[0];
  for (const int64_t size : of.is<Traced>() ? of.tensor().shape : of.integers())
    count *= static_cast<double>(size);
  return whole(count);
}

// Its other arguments are the words of the message.
StepValue required(const List& arguments) {
  if (arguments[0].is_true()) return {};
  std::string message;
  for (const StepValue& word : std::span(arguments).subspan(1)) {
    if (!message.empty()) message += ' ';
    if (word.is<List>()) {
      message += sdk::describe(word.integers());
    } else {
      message +=
          word.is<int64_t>() ? std::to_string(word.integer()) : held_as<std::string>(word, "text");
    }
  }
  throw TraceError("{}", message);
}

}  // namespace

int64_t StepValue::integer() const {
  return held_as<int64_t>(*this, "a whole number");
}

double StepValue::real() const {
  return is<int64_t>() ? static_cast<double>(integer()) : held_as<double>(*this, "a number");
}

const List& StepValue::list() const {
  return held_as<List>(*this, "a list");
}

const Traced& StepValue::tensor() const {
  return held_as<Traced>(*this, "a tensor");
}

sdk::Shape StepValue::integers() const {
  sdk::Shape numbers;
  for (const StepValue& item : list()) numbers.push_back(item.integer());
  return numbers;
}

bool StepValue::is_true() const {
  return !is<None>() && (is<Traced>() || (is<List>() ? !list().empty() : real() != 0));
}

sdk::Attribute StepValue::attribute() const {
  if (is<std::string>()) return std::get<std::string>(held);
  const StepValue all{is<List>() ? list() : List{*this}};
  if (std::ranges::all_of(all.list(), &StepValue::is<int64_t>)) return all.integers();
  std::vector<double> numbers;
  for (const StepValue& item : all.list()) numbers.push_back(item.real());
  return numbers;
}

StepValue list_of(std::span<const int64_t> numbers) {
  List list;
  list.reserve(numbers.size());
  for (const int64_t number : numbers) list.push_back({number});
  return {std::move(list)};
}

StepValue operate(const std::string& sign, const StepValue& left, const StepValue& right) {
  if (sign == "==" || sign == "!=") return truth(are_equal(left, right) == (sign == "=="));
  if (left.is<List>() && (sign == "+" || sign == "*"))
    return operate_on_list(sign, left.list(), right);
  const double a = left.real();
  const double b = right.real();
  if (sign[0] == '<') return truth(sign == "<" ? a < b : a <= b);
  if (sign[0] == '>') return truth(sign == ">" ? a > b : a >= b);
  if (sign == "/") return {a / b};
  if (sign == "//") return whole(std::floor(a / b));
  double result = sign == "%" ? a - (b * std::floor(a / b)) : a * b;
  if (sign == "+" || sign == "-") result = sign == "+" ? a + b : a - b;
  return left.is<int64_t>() && right.is<int64_t>() ? whole(result) : StepValue{result};
}

std::optional<StepValue> call_function(const std::string& name, const List& arguments) {
  using Given = const List&;
  static const std::map<std::string, StepValue (*)(Given)> functions{
      {"shape", [](Given given) { return list_of(given[0].tensor().shape); }},
      {"rank", [](Given given) { return StepValue{int64_t{std::ssize(given[0].tensor().shape)}}; }},
      {"len", [](Given given) { return StepValue{int64_t{std::ssize(given[0].list())}}; }},
      {"size", product},
      {"range", counted},
      {"given", [](Given given) { return truth(!given[0].is<StepValue::None>()); }},
      {"require", required},
      {"min", [](Given given) { return *std::ranges::min_element(given, {}, &StepValue::real); }},
      {"max", [](Given given) { return *std::ranges::max_element(given, {}, &StepValue::real); }},
      {"int", [](Given given) { return whole(std::floor(given[0].real())); }},
      {"root", [](Given given) { return StepValue{std::sqrt(given[0].real())}; }},
      {"log2", [](Given given) { return StepValue{std::log2(given[0].real())}; }},
      {"pow",
       [](Given given) { return StepValue{std::pow(given[0].real(), given.back().real())}; }},
      {"float32", [](Given given) {
         return StepValue{static_cast<double>(static_cast<float>(given[0].real()))};
       }}};
  const auto found = functions.find(name);
  if (found == functions.end()) return std::nullopt;
  if (arguments.empty()) throw TraceError("{} needs an argument", name);
  return found->second(arguments);
}

}  // namespace trainhost
