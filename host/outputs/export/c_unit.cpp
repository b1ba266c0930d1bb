#include "outputs/export/c_unit.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <regex>

#include "base/failure.hpp"
#include "base/installation.hpp"

namespace trainhost {
namespace {

struct CTypeFacts {
  std::string_view name;
  int64_t bytes;
};

// By the CType.
constexpr std::array<CTypeFacts, 12> kCTypes{{{"th_byte", 1},
                                              {"int_least8_t", 1},
                                              {"int_least8_t", 1},
                                              {"int16_t", 2},
                                              {"uint16_t", 2},
                                              {"int32_t", 4},
                                              {"th_offset", 2},
                                              {"float", 4},
                                              {"th_real", 4},
                                              {"th_wave", 4},
                                              {"th_turn", 4},
                                              {"th_byte", 1}}};
// A character of code that is no space takes fewer bytes of Thumb-2 than this, at -Os.
constexpr double kBytesForACharacter = 0.3;

constexpr const char* kAlignment = R"(#ifdef __GNUC__
#define TH_ALIGNED __attribute__((aligned(8)))
#else
#define TH_ALIGNED
#endif

)";

std::string literal(double number, CType type) {
  if (type == CType::float32) return c_float(number);
  if (type == CType::turn)
    return fmt::format("TH_TURN({:.17g})", std::abs(number) < 1e-15 ? 0 : number);
  return type == CType::real ? c_real(number) : fmt::format("{:.0f}", number);
}

std::string with_point(std::string number, double value) {
  if (!std::isfinite(value)) reject("the model holds a number that is not finite; train it again");
  return number.find_first_of(".e") == std::string::npos ? number + ".0" : std::move(number);
}

}  // namespace

std::string c_float(double value) {
  if (std::isnan(value)) return "NAN";  // a missing cell
  const auto narrow = static_cast<float>(value);
  return with_point(fmt::format("{}", std::fpclassify(narrow) == FP_SUBNORMAL ? 0 : narrow),
                    narrow) +
         "f";
}

std::string c_real(double value) {
  return "(th_real)" + with_point(fmt::format("{}", value), value);
}

std::string c_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    const bool is_plain = code >= 0x20 && code < 0x7F &&
                          std::string_view("\"\\?*/").find(c) == std::string_view::npos;
    // Nor may it seem to name a function of the library.
    const bool ends_prefix = c == '_' && quoted.ends_with("th");
    quoted += is_plain && !ends_prefix ? std::string(1, c) : fmt::format("\\{:03o}", code);
  }
  return quoted + "\"";
}

std::string c_strings(std::span<const std::string> texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), c_string);
  return fmt::format("{}", fmt::join(quoted, ", "));
}

std::string CUnit::add_constants(const std::string& name, CType type, std::vector<double> numbers) {
  if (numbers.empty()) return "0";
  const int64_t count = std::ssize(numbers);
  const size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)});
  for (auto [found, end] = hashed_.equal_range(hash); found != end; ++found) {
    const Array& same = arrays_[found->second];
    if (same.name.starts_with(name) && same.type == type && same.numbers == numbers)
      return same.name;
  }
  hashed_.emplace(hash, arrays_.size());
  if (type == CType::offset && std::ranges::max(numbers) > UINT16_MAX) has_long_offsets_ = true;
  arrays_.push_back({fmt::format("{}_{}", name, serial_++), type, count, std::move(numbers)});
  if (!parts.empty()) parts.back().constant_bytes += bytes_of(arrays_.back());
  return arrays_.back().name;
}

std::string CUnit::variables(const std::string& name, CType type, int64_t count) {
  return arrays_.emplace_back(Array{fmt::format("{}_{}", name, serial_++), type, count, {}}).name;
}

std::string CUnit::record(const std::string& type, const std::vector<std::string>& fields) {
  const std::string values = fmt::format("{}", fmt::join(fields, ", "));
  std::string& name = named_[type + " " + values];
  if (!name.empty()) return "&" + name;
  name = fmt::format("{}_{}", type.substr(3), serial_++);
  records_ += fmt::format("static const {} {} = {{{}}};\n", type, name, values);
  other_bytes_ += 4 * (std::ranges::count(values, ',') + 1);
  return "&" + name;
}

std::string CUnit::function(const std::string& name, const std::string& text) {
  std::string& own = named_[text];
  if (own.empty()) {
    own = fmt::format("{}_{}", name, serial_++);
    add_code(fmt::format("static void {}{}", own, text));
  }
  return own;
}

void CUnit::add_code(const std::string& code, uint64_t data_bytes) {
  code_ += "\n" + code;
  other_bytes_ += data_bytes;
}

Operations CUnit::work() const {
  Operations all;
  for (const CodePart& part : parts) all += part.work;
  return all;
}

int64_t CUnit::bytes_of(const Array& array) const {
  const bool is_long = array.type == CType::offset && has_long_offsets_;
  return array.count * (is_long ? 4 : kCTypes.at(static_cast<size_t>(array.type)).bytes);
}

std::string CUnit::definitions() const {
  const auto has = [&](CType type) { return std::ranges::count(arrays_, type, &Array::type) > 0; };
  std::string text = has(CType::weight) || has(CType::wave) ? kAlignment : "";
  if (has(CType::offset))
    text += fmt::format("typedef {} th_offset;\n\n", has_long_offsets_ ? "int32_t" : "uint16_t");
  return text;
}

std::string CUnit::declarations(bool with_numbers) const {
  std::string text;
  for (const Array& array : arrays_) {
    if (array.type == CType::arena) {
      text += fmt::format("static union {{\n  th_byte bytes[{}];\n  float floats[{}];\n}} {};\n",
                          array.count, array.count / 4, array.name);
      continue;
    }
    text +=
        fmt::format("static {}{} {}[{}]{}", array.numbers.empty() ? "" : "const ",
                    kCTypes.at(static_cast<size_t>(array.type)).name, array.name, array.count,
                    array.type == CType::weight || array.type == CType::wave ? " TH_ALIGNED" : "");
    if (with_numbers && !array.numbers.empty()) {
      text += " = {";
      size_t line_end = 0;
      for (const double number : array.numbers) {
        const std::string word = literal(number, array.type) + ",";
        if (text.size() + word.size() >= line_end) line_end = (text += "\n ").size() + 98;
        text += " " + word;
      }
      text += "\n}";
    }
    text += ";\n";
  }
  return text + records_;
}

std::string CUnit::text() const {
  return fmt::format(
      "/* Written by trainhost {}. */\n#include \"model.h\"\n\n#include <math.h>\n\n{}{}{}{}{}",
      host_version(), start_, definitions(), library_for(declarations(false) + code_, variant),
      declarations(true), code_);
}

Footprint CUnit::footprint(int char_bytes) const {
  static const std::regex comments_and_types(R"(/\*[^/]*\*/|typedef struct [^}]*\}|\s+)");
  const std::string code = std::regex_replace(
      compiled_library(declarations(false) + code_, variant) + code_, comments_and_types, "");
  Footprint sizes{static_cast<uint64_t>(kBytesForACharacter * static_cast<double>(code.size())),
                  other_bytes_, variable_bytes_};
  for (const Array& array : arrays_) {
    (array.numbers.empty() ? sizes.read_write : sizes.read_only) +=
        std::max(array.count * char_bytes, bytes_of(array));
  }
  return sizes;
}

}  // namespace trainhost
