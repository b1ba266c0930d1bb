#pragma once

#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace trainhost {

using Json = nlohmann::ordered_json;

// A file name need not be UTF-8, and is no reason to lose a run. NaN becomes null.
template <class AnyJson>
std::string json_text(const AnyJson& json, int indent = -1) {
  return json.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

// NaN unless it is a number.
inline double number_in(const Json& json) {
  return json.is_number() ? json.get<double>() : std::numeric_limits<double>::quiet_NaN();
}

// The value at a path such as "/test/accuracy"; null if there is none.
inline const Json& field(const Json& json, std::string_view path) {
  static const Json absent;
  const Json::json_pointer pointer{std::string(path)};
  return json.contains(pointer) ? json.at(pointer) : absent;
}

// Empty for null.
inline std::string text_in(const Json& json) {
  if (json.is_string()) return json;
  return json.is_null() ? "" : json_text(json);
}

}  // namespace trainhost
