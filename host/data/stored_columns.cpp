#include "data/stored_columns.hpp"

#include <algorithm>
#include <array>

namespace trainhost {
namespace {

constexpr std::array kRoleNames{"feature", "target", "time", "series", "group", "ignored"};
constexpr std::array kKindNames{"empty", "number", "boolean", "category", "date", "text"};
constexpr std::array kOrderNames{"", "either", "day_first", "month_first"};
constexpr std::array kFormNames{"number", "clock", "date", "date_time", "utc"};

template <class Choice>
Choice choice_named(const Json& name, std::span<const char* const> names) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) throw std::invalid_argument(name.dump() + " is unknown");
  return static_cast<Choice>(found - names.begin());
}

}  // namespace

Json columns_json(const Roles& roles, const Encoding& encoding) {
  if (roles.columns.empty()) return nullptr;
  Json all = Json::array();
  for (const ColumnRole& column : roles.columns) {
    Json& json = all.emplace_back(Json{{"name", column.name},
                                       {"role", kRoleNames.at(static_cast<size_t>(column.role))},
                                       {"type", kKindNames.at(static_cast<size_t>(column.kind))}});
    if (!column.reason.empty()) json["reason"] = column.reason;
    if (!column.is_numbered) json["numbered"] = false;
    if (column.identifies) json["identifies"] = true;
    if (column.is_future) json["known_ahead"] = true;
    if (column.order != DateOrder::no_matter)
      json["date_order"] = kOrderNames.at(static_cast<size_t>(column.order));
  }
  for (size_t channel = 0; channel < encoding.size(); ++channel) {
    const ColumnCode& code = encoding[channel];
    Json& json = all[roles.features[channel]];
    if (code.kind == ColumnKind::category) {
      json["categories"] = code.categories;
      continue;
    }
    json["fill"] = code.fill;
    if (code.kind == ColumnKind::date) json["spread"] = code.spread;
    if (code.is_flagged) json["flagged"] = true;
    if (code.is_wide) json["wide"] = true;
  }
  return {{"all", all},
          {"has_names", roles.has_names},
          {"channels", roles.features},
          {"answers", roles.answers},
          {"time_step", roles.cadence.step},
          {"time_form", kFormNames.at(static_cast<size_t>(roles.cadence.form))},
          {"skips_weekends", roles.cadence.skips_weekends}};
}

void read_columns_json(const Json& json, int64_t channels, Roles& roles, Encoding& encoding) {
  if (json.is_null()) return;
  for (const Json& column : json.at("all")) {
    roles.columns.push_back({column.at("name"), choice_named<Role>(column.at("role"), kRoleNames),
                             choice_named<ColumnKind>(column.at("type"), kKindNames),
                             column.value("reason", ""), column.value("numbered", true),
                             column.value("identifies", false), column.value("known_ahead", false),
                             choice_named<DateOrder>(column.value("date_order", ""), kOrderNames)});
  }
  roles.has_names = json.at("has_names");
  roles.features = json.at("channels").get<std::vector<size_t>>();
  roles.answers = json.at("answers").get<std::vector<size_t>>();
  roles.cadence = {json.at("time_step"), choice_named<TimeForm>(json.at("time_form"), kFormNames),
                   json.at("skips_weekends")};
  if (!roles.answers.empty() && std::ranges::max(roles.answers) >= roles.columns.size())
    throw std::invalid_argument("an answer is no column");
  for (const size_t feature : roles.features) {
    const Json& column = json.at("all").at(feature);
    if (!column.contains("fill") && !column.contains("categories")) continue;
    encoding.push_back({roles.columns[feature].kind,
                        column.value("categories", std::vector<std::string>()),
                        column.value("fill", 0.0), column.value("spread", 1.0),
                        column.value("flagged", false), column.value("wide", false)});
    if (encoding.back().width() == 0) throw std::invalid_argument("a column has no categories");
  }
  if (!encoding.empty() &&
      (encoding.size() != roles.features.size() || std::ssize(encoding) != channels))
    throw std::invalid_argument("the columns are not the channels");
}

}  // namespace trainhost
