#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/options.hpp>
#include <trainhost/sdk/records.hpp>

#include <algorithm>

namespace trainhost::sdk {

OptionValues::OptionValues(std::span<const ThOption> declared) {
  for (const ThOption& option : declared) {
    entries_.push_back({std::string(text_of(option.name)),
                        option.type == TH_OPTION_CHOICE ? TH_OPTION_TEXT : option.type,
                        option.default_integer, option.default_real,
                        std::string(text_of(option.default_text))});
  }
}

size_t OptionValues::index_of(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  if (found == entries_.end())
    throw Error(TH_INVALID, "there is no option called " + std::string(name));
  return found - entries_.begin();
}

const OptionValues::Entry& OptionValues::typed(std::string_view name, int32_t type) const {
  const Entry& entry = entries_[index_of(name)];
  if (entry.type != type)
    throw Error(TH_INVALID, "the option " + entry.name + " is declared with another type");
  return entry;
}

void OptionValues::set(const ThOptionValue& value) {
  Entry& entry = entries_[index_of(text_of(value.name))];
  entry.integer = value.integer;
  entry.real = value.real;
  entry.text = text_of(value.text);
}

bool OptionValues::is_on(std::string_view name) const {
  return typed(name, TH_OPTION_SWITCH).integer != 0;
}

int64_t OptionValues::integer(std::string_view name) const {
  return typed(name, TH_OPTION_INTEGER).integer;
}

double OptionValues::real(std::string_view name) const {
  return typed(name, TH_OPTION_REAL).real;
}

const std::string& OptionValues::text(std::string_view name) const {
  return typed(name, TH_OPTION_TEXT).text;
}

}  // namespace trainhost::sdk
