#include "data/features/augmenter_arguments.hpp"

namespace trainhost {
namespace {

template <class Value>
Draw<Value> one_of(const Setting* given, const Value& usual, const auto& read) {
  std::vector<Value> values;
  if (given != nullptr) {
    for (const Setting& item : given->as_items()) values.push_back(read(item));
  }
  if (values.empty()) values.push_back(usual);
  return [values](Random& random) { return values[random.below(values.size())]; };
}

Draw<double> evenly_between(double low, double high) {
  return [=](Random& random) { return random.uniform(low, high); };
}

}  // namespace

Draw<double> AugmenterArguments::real(std::string_view name, double usual,
                                      const Bounds& bounds) const {
  const Setting* given = setting.find(name);
  if (given == nullptr || given->kind != Setting::Kind::map)
    return one_of(given, usual, [&](const Setting& item) { return item.as_real(bounds); });
  given->as_map(std::vector<std::string>{"min", "max"});
  const Setting* low = given->find("min");
  const Setting* high = given->find("max");
  if (low == nullptr || high == nullptr) given->reject("a range needs both min and max; add one");
  const double least = low->as_real(bounds);
  return evenly_between(least, high->as_real({least, bounds.high}));
}

Draw<double> AugmenterArguments::ranged(std::string_view name, double low, double high,
                                        const Bounds& bounds) const {
  const Setting* given = setting.find(name);
  const bool is_left_out = given == nullptr || (given->items.empty() && given->text.empty());
  return is_left_out ? evenly_between(low, high) : real(name, low, bounds);
}

Draw<size_t> AugmenterArguments::count(std::string_view name, size_t usual, int64_t most) const {
  return one_of(setting.find(name), usual,
                [&](const Setting& item) { return item.as_integer(1, most); });
}

Draw<std::string> AugmenterArguments::word(std::string_view name,
                                           const std::vector<std::string>& words) const {
  return one_of(setting.find(name), words[0],
                [&](const Setting& item) { return item.as_choice(words); });
}

bool AugmenterArguments::on(std::string_view name, bool usual) const {
  const Setting* given = setting.find(name);
  return given == nullptr ? usual : given->as_switch();
}

}  // namespace trainhost
