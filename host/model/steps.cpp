#include "model/steps.hpp"

#include <algorithm>

#include "model/tracer.hpp"

namespace trainhost {
namespace {

StepValue value_of(const Argument& argument, const sdk::Attribute& attribute) {
  using enum Argument::Type;
  if (const auto* text = std::get_if<std::string>(&attribute)) return {*text};
  StepValue::List numbers;
  if (const auto* held = std::get_if<std::vector<double>>(&attribute)) {
    for (const double number : *held) numbers.push_back({number});
  } else {
    numbers = list_of(std::get<sdk::Shape>(attribute)).list();
  }
  const bool is_list =
      argument.type == integers || argument.type == spatial || argument.type == reals;
  return is_list ? StepValue{numbers} : numbers.at(0);
}

// As in Python, a negative place counts from the end.
int64_t place_in(const StepValue::List& list, const StepValue& place) {
  return place.integer() + (place.integer() < 0 ? std::ssize(list) : 0);
}

}  // namespace

StepRunner::StepRunner(Tracer& tracer, const Composite& composite, std::span<const Traced> operands,
                       const sdk::Attributes& attributes)
    : tracer_(tracer), composite_(composite) {
  const auto take = [&](const std::string& name) {
    const bool is_given = !operands.empty() && operands.front().is_given();
    StepValue value = is_given ? StepValue{operands.front()} : StepValue{StepValue::None{name}};
    operands = operands.subspan(operands.empty() ? 0 : 1);
    return value;
  };
  for (const Argument& argument : composite.arguments) {
    const auto found = attributes.find(argument.name);
    names_[argument.name] = found == attributes.end() ? StepValue{StepValue::None{argument.name}}
                                                      : value_of(argument, found->second);
  }
  for (const std::string& input : composite.inputs) names_[input] = take(input);
  for (const Composite::Variable& variable : composite.variables) {
    StepValue::List all;
    while (variable.name == "weights" && !operands.empty()) all.push_back(take("a weight"));
    // A layer's `bias` is first the switch that asks for the variable, and then that variable.
    if (variable.name == "weights" || !operands.empty() || !names_.contains(variable.name))
      names_[variable.name] = variable.name == "weights" ? StepValue{all} : take(variable.name);
  }
  if (!operands.empty()) throw TraceError("it is given {} operands too many", operands.size());
  const auto stream = attributes.find("stream");
  names_["stream"] = stream == attributes.end() ? StepValue() : value_of({}, stream->second);
}

Traced StepRunner::run() {
  for (const Composite::Variable& variable : composite_.variables) {
    if (StepValue& value = names_[variable.name]; value.is<int64_t>())
      value = {StepValue::None{variable.name}};
  }
  const std::optional<StepValue> result = run(composite_.steps);
  if (!result) throw TraceError("its steps return nothing");
  return as_tensor(*result);
}

std::optional<StepValue> StepRunner::run(std::span<const Step> steps) {
  using enum Step::Kind;
  for (const Step& step : steps) {
    StepValue value = this->evaluate(step.term);
    std::optional<StepValue> result;
    if (step.kind == give) return value;
    if (step.kind == branch && value.is_true()) result = run(step.body);
    for (size_t i = 0; step.kind == loop && !result && i < value.list().size(); ++i) {
      names_[step.name] = value.list()[i];
      result = run(step.body);
    }
    if (result) return result;
    if (step.kind == append) {
      auto* list = std::get_if<StepValue::List>(&names_[step.name].held);
      if (list == nullptr) throw TraceError("+= needs a list");
      list->insert(list->end(), value.list().begin(), value.list().end());
    }
    if (step.kind == assign) names_[step.name] = std::move(value);
  }
  return std::nullopt;
}

StepValue StepRunner::evaluate(const Term& term) {
  StepValue value = compute(term);
  tracer_.spend(value.is<StepValue::List>() ? 1 + value.list().size() : 1);
  return value;
}

StepValue StepRunner::compute(const Term& term) {
  using Kind = Term::Kind;
  StepValue::List items;
  switch (term.kind) {
    case Kind::integer:
      return {static_cast<int64_t>(term.number)};
    case Kind::real:
      return {term.number};
    case Kind::text:
      return {term.text};
    case Kind::name:
      return look_up(term.text);
    case Kind::call:
      return call(term);
    case Kind::keyword:
      return evaluate(term.parts[0]);
    case Kind::operation:
      return operation(term);
    case Kind::index:
    case Kind::range:
      return part_of(term);
    case Kind::choice:
      return evaluate(term.parts[evaluate(term.parts[0]).is_true() ? 1 : 2]);
    case Kind::list:
      for (const Term& part : term.parts) items.push_back(evaluate(part));
      break;
    case Kind::comprehension:
      items = evaluate(term.parts[0]).list();
      for (StepValue& item : items) {
        names_[term.text] = item;
        item = evaluate(term.parts[1]);
      }
      break;
  }
  return {std::move(items)};
}

StepValue StepRunner::look_up(const std::string& name) const {
  static const std::map<std::string, StepValue> constants{
      {"none", {}}, {"true", {int64_t{1}}}, {"false", {int64_t{0}}}, {"huge", {kHuge}}};
  for (const auto* table : {&names_, &constants}) {
    if (const auto found = table->find(name); found != table->end()) return found->second;
  }
  throw TraceError("its steps use {}, which is unknown", name);
}

StepValue StepRunner::part_of(const Term& term) {
  // A list that has a name is not copied, since a loop may take each item of a long one.
  const Term& source = term.parts[0];
  const StepValue first = evaluate(term.parts[1]);
  const StepValue last = term.kind == Term::Kind::range ? evaluate(term.parts[2]) : StepValue();
  const bool has_name = source.kind == Term::Kind::name && names_.contains(source.text);
  const StepValue unnamed = has_name ? StepValue() : evaluate(source);
  const StepValue::List& list = (has_name ? names_.at(source.text) : unnamed).list();
  if (term.kind == Term::Kind::index) {
    const int64_t place = place_in(list, first);
    if (place < 0 || place >= std::ssize(list))
      throw TraceError("it is given too few dimensions, operands or sizes");
    return list[place];
  }
  const auto bound = [&](const StepValue& given, int64_t least, int64_t absent) {
    return given.is<StepValue::None>()
               ? absent
               : std::clamp<int64_t>(place_in(list, given), least, std::ssize(list));
  };
  const int64_t start = bound(first, 0, 0);
  return {
      StepValue::List(list.begin() + start, list.begin() + bound(last, start, std::ssize(list)))};
}

StepValue StepRunner::operation(const Term& term) {
  const std::string& sign = term.text;
  StepValue left = evaluate(term.parts[0]);
  if (sign == "not") return {int64_t{left.is_true() ? 0 : 1}};
  if (sign == "and" || sign == "or")
    return left.is_true() == (sign == "or") ? left : evaluate(term.parts[1]);
  const bool negates = term.parts.size() == 1;
  const StepValue right = negates ? StepValue{int64_t{-1}} : evaluate(term.parts[1]);
  const std::string meant = negates ? "*" : sign;
  if (!left.is<Traced>() && !right.is<Traced>()) return operate(meant, left, right);
  static const std::map<std::string, std::string> ops{{"+", "plus"},     {"-", "minus"},
                                                      {"*", "multiply"}, {"/", "divide"},
                                                      {"<", "less"},     {">", "less"}};
  if (!ops.contains(meant)) throw TraceError("tensors have no {}", meant);
  std::vector operands{as_tensor(left), as_tensor(right)};
  if (meant == ">") std::swap(operands[0], operands[1]);
  return {tracer_.call(ops.at(meant), operands)};
}

StepValue StepRunner::call(const Term& term) {
  StepValue::List arguments;
  sdk::Attributes attributes;
  for (const Term& part : term.parts) {
    StepValue value = evaluate(part);
    if (part.kind != Term::Kind::keyword) {
      arguments.push_back(std::move(value));
    } else if (!value.is<StepValue::None>()) {
      attributes[part.text] = value.attribute();
    }
  }
  if (std::optional<StepValue> result = call_function(term.text, arguments)) return *result;
  std::vector<Traced> operands;
  for (const StepValue& argument : arguments) {
    const bool are_several = argument.is<StepValue::List>() && !argument.list().empty() &&
                             argument.list()[0].is<Traced>();
    for (const StepValue& each : are_several ? argument.list() : StepValue::List{argument})
      operands.push_back(each.is<StepValue::None>() ? Traced() : as_tensor(each));
  }
  return {tracer_.call(term.text, operands, attributes)};
}

Traced StepRunner::as_tensor(const StepValue& value) {
  if (value.is<Traced>()) return value.tensor();
  if (!value.is<StepValue::List>()) return tracer_.constant({value.real()}, {});
  std::vector<double> numbers;
  for (const StepValue& item : value.list()) numbers.push_back(item.real());
  return tracer_.constant(numbers, {std::ssize(numbers)});
}

}  // namespace trainhost
