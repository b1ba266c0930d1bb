#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace trainhost {

using Json = nlohmann::ordered_json;

// A file name need not be UTF-8, and is no reason to lose a run. NaN becomes null.
template <class AnyJson>
std::string json_text(const AnyJson& json, int indent = -1) {
  return json.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

}  // namespace trainhost
