// A plugin's own options, of trainhost/options.h:
//
//   constexpr std::array kOptions{sdk::integer_option("tile", 16, 1, 64, "The side of a tile.")};
//   sdk::plugin_table({.name = "acme", .open = open_acme, .options = kOptions});
//
// Device::set_options then reads `values.integer("tile")`.
#pragma once

#include <trainhost/options.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost::sdk {

constexpr ThOption text_option(const char* name, const char* usual, const char* help) {
  return {sizeof(ThOption), TH_OPTION_TEXT, name, help, 0, 0, usual, 0, 0, nullptr};
}

// `choices` has names with spaces between.
constexpr ThOption choice_option(const char* name, const char* usual, const char* choices,
                                 const char* help) {
  return {sizeof(ThOption), TH_OPTION_CHOICE, name, help, 0, 0, usual, 0, 0, choices};
}

constexpr ThOption switch_option(const char* name, bool usual, const char* help) {
  return {sizeof(ThOption), TH_OPTION_SWITCH, name, help, usual ? 1 : 0, 0, nullptr, 0, 0, nullptr};
}

constexpr ThOption real_option(const char* name, double usual, double least, double most,
                               const char* help) {
  return {sizeof(ThOption), TH_OPTION_REAL, name, help, 0, usual, nullptr, least, most, nullptr};
}

constexpr ThOption integer_option(const char* name, int64_t usual, int64_t least, int64_t most,
                                  const char* help) {
  ThOption option =
      real_option(name, 0, static_cast<double>(least), static_cast<double>(most), help);
  option.type = TH_OPTION_INTEGER;
  option.default_integer = usual;
  return option;
}

// A value for each declared option. A name that is not declared, or not with that type, throws
// TH_INVALID.
class OptionValues {
 public:
  // Each option starts at its default.
  explicit OptionValues(std::span<const ThOption> declared);

  void set(const ThOptionValue& value);

  bool is_on(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  // Reads a text or a choice.
  const std::string& text(std::string_view name) const;

 private:
  struct Entry {
    std::string name;
    int32_t type;
    int64_t integer;
    double real;
    std::string text;
  };
  size_t index_of(std::string_view name) const;
  const Entry& typed(std::string_view name, int32_t type) const;

  std::vector<Entry> entries_;
};

}  // namespace trainhost::sdk
