// The table of keys as a JSON Schema, for editors. It never flags what trainhost accepts.
#include <fmt/ranges.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "config/keys.hpp"
#include "config/unused_keys.hpp"

namespace trainhost {
namespace {

using Schema = nlohmann::ordered_json;
using Kind = Accepts::Kind;

// A pattern has no flag for this.
std::string in_any_case(const std::string& word) {
  std::string pattern;
  for (const unsigned char c : word) {
    pattern += std::isalpha(c) == 0 ? fmt::format("{:c}", c)
                                    : fmt::format("[{:c}{:c}]", std::tolower(c), std::toupper(c));
  }
  return pattern;
}

Schema number_schema(const Accepts& accepts) {
  const Bounds& bounds = accepts.bounds;
  return {{"type", accepts.kind == Kind::whole ? "integer" : "number"},
          {bounds.low_excluded ? "exclusiveMinimum" : "minimum", bounds.low},
          {bounds.high_excluded ? "exclusiveMaximum" : "maximum", bounds.high}};
}

// An editor offers what `enum` lists; the pattern allows the other spellings.
Schema alternatives(const Accepts& accepts) {
  Schema all = Schema::array();
  std::vector<std::string> patterns{"", "None"};
  if (!accepts.words.empty()) all.push_back({{"enum", accepts.words}});
  for (const std::string& word : accepts.words) patterns.push_back(in_any_case(word));
  if (accepts.is_list) patterns.emplace_back(R"(\(.*\))");
  switch (accepts.kind) {
    case Kind::only_words:
      break;
    case Kind::text:
    case Kind::path:
      all.push_back({{"type", {"string", "number", "boolean"}}});
      break;
    case Kind::whole:
    case Kind::real:
      all.push_back(number_schema(accepts));
      patterns.emplace_back("[-+]?[0-9_.]+([eE][-+]?[0-9]+)?");  // some parsers take 1e-3 for text
      break;
    case Kind::on_off:
      all.push_back({{"enum", {true, false, 0, 1}}});
      for (const char* word : {"true", "false", "yes", "no", "on", "off", "0", "1"})
        patterns.push_back(in_any_case(word));
      break;
    case Kind::map:
      all.push_back({{"type", "object"}});
      break;
    case Kind::anything:
      all.push_back(Schema::object());
      break;
  }
  all.push_back(
      {{"type", {"string", "null"}}, {"pattern", fmt::format("^({})$", fmt::join(patterns, "|"))}});
  return all;
}

Schema key_schema(const Key& key) {
  Schema all = alternatives(key.type.accepts);
  if (key.type.accepts.is_list) all.push_back({{"type", "array"}, {"items", {{"anyOf", all}}}});
  const std::string help = fmt::format(
      "{}{}Values: {}.{}", key.help, key.help.empty() ? "" : "\n\n", key.type.description,
      key.default_value.empty() ? "" : fmt::format(" Default: {}.", key.default_value));
  return {{"description", help}, {"anyOf", all}};
}

}  // namespace

std::string config_schema() {
  Schema sections = Schema::object();
  const auto section = [&](const std::string& name) -> Schema& {
    if (!sections.contains(name))
      sections[name] = {{"type", {"object", "null"}}, {"additionalProperties", false}};
    return sections[name];
  };
  for (const Key& key : config_keys())
    section(key.section())["properties"][key.leaf()] = key_schema(key);
  section(plugin_key().section())["additionalProperties"] = key_schema(plugin_key());
  // ModelZoo's keys are listed as patterns, so that editors do not offer them.
  for (const UnusedKeys& row : unused_keys()) {
    for (std::string leaf : row.leaves) {
      if (leaf.ends_with('*')) leaf.insert(leaf.size() - 1, ".");
      section(row.section)["patternProperties"]["^" + leaf + "$"] = {
          {"description",
           fmt::format("ModelZoo's key, which has no effect here ({}).", row.reason)}};
    }
  }
  const Schema schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                      {"title", "trainhost config"},
                      {"type", "object"},
                      {"additionalProperties", false},
                      {"properties", sections}};
  return schema.dump(2);
}

}  // namespace trainhost
