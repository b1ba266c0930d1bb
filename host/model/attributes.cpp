#include "model/attributes.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "model/traced.hpp"

namespace trainhost {
namespace {

void check_attribute(const Argument& argument, size_t window, sdk::Attribute& attribute) {
  using enum Argument::Type;
  const std::string& name = argument.name;
  const auto* text = std::get_if<std::string>(&attribute);
  if (argument.type == word) {
    if (text == nullptr || std::ranges::count(argument.words, *text) == 0)
      throw TraceError("{} must be one of: {}", name, fmt::join(argument.words, ", "));
    return;
  }
  auto* whole = std::get_if<sdk::Shape>(&attribute);
  if (text != nullptr || (whole == nullptr && !argument.holds_reals()))
    throw TraceError("{} must hold {}numbers", name, argument.holds_reals() ? "" : "whole ");
  const std::vector<double> numbers = whole == nullptr
                                          ? std::get<std::vector<double>>(attribute)
                                          : std::vector<double>(whole->begin(), whole->end());
  const Bounds bounds = argument.type == on_off ? Bounds{0, 1} : argument.bounds;
  if (!std::ranges::all_of(numbers, [&](double number) { return bounds.contains(number); }))
    throw TraceError("{} must be {}", name, bounds.describe());
  if (argument.holds_reals()) {
    attribute = numbers;
  } else if (whole != nullptr && argument.type == spatial && window > 0) {
    if (whole->size() == 1) whole->resize(window, int64_t{whole->front()});
    if (whole->size() != window) throw TraceError("{} needs {} numbers", name, window);
  }
  const bool is_single =
      argument.type == integer || argument.type == real || argument.type == on_off;
  if (is_single && numbers.size() != 1) throw TraceError("{} must be one number", name);
}

void count_from_start(const std::string& name, int64_t rank, sdk::Shape& dims) {
  for (int64_t& dim : dims) {
    if (dim < -rank || dim >= rank)
      throw TraceError("{} names dimension {}, but the input has {}", name, dim, rank);
    if (dim < 0) dim += rank;
  }
  if (name != "dims") return;
  std::ranges::sort(dims);
  dims.erase(std::ranges::unique(dims).begin(), dims.end());
}

}  // namespace

void check_attributes(std::span<const Argument> arguments, size_t window, size_t rank,
                      sdk::Attributes& attributes) {
  static const Argument stream{"stream", Argument::Type::integer, {0, 0xFFFFFFFF}};
  for (const Argument& argument : arguments) {
    if (!argument.default_value.empty() && !attributes.contains(argument.name))
      attributes[argument.name] = default_attribute(argument, std::max<size_t>(window, 1));
  }
  for (auto& [name, attribute] : attributes) {
    const auto found = std::ranges::find(arguments, name, &Argument::name);
    if (found == arguments.end() && name != stream.name)
      throw TraceError("it has no argument called {}", name);
    check_attribute(found == arguments.end() ? stream : *found, window, attribute);
    if (name == "dim" || name == "dims" || name == "order")
      count_from_start(name, static_cast<int64_t>(rank), std::get<sdk::Shape>(attribute));
  }
}

void complete_slice(const sdk::Shape& input, sdk::Attributes& attributes) {
  const auto number = [&](const char* name) -> int64_t& {
    return std::get<sdk::Shape>(attributes.at(name))[0];
  };
  const int64_t size = input.at(number("dim"));
  if (number("start") < 0) number("start") += size;
  const int64_t rest = ((size - number("start") - 1) / number("step")) + 1;
  attributes.try_emplace("length", sdk::Shape{std::max<int64_t>(rest, 1)});
}

}  // namespace trainhost
