// Edge Impulse's JSON: a payload with the sensors' names, their interval, and rows of values.
#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "formats/tables.hpp"

namespace trainhost {

Table parse_acquisition(std::string_view text, const std::string& name) try {
  using nlohmann::json;
  constexpr int kDeepest = 16;
  const json all = json::parse(text, [&](int depth, json::parse_event_t /*event*/, json& /*part*/) {
    if (depth > kDeepest) reject("{}: nests over {} deep; is this the right file?", name, kDeepest);
    return true;
  });
  const json& payload = all.at("payload");
  Table table;
  table.name = name;
  table.has_names = true;
  table.columns.emplace_back().name = "timestamp";
  for (const json& sensor : payload.at("sensors"))
    table.columns.emplace_back().name = sensor.at("name");
  for (Column& column : table.columns) column.type = Column::Type::number;
  const double interval = payload.at("interval_ms");
  for (const json& row : payload.at("values")) {
    if ((row.is_array() ? row.size() : 1) + 1 != table.columns.size()) {
      reject("{}: does not have a value for each of the {} sensors; mend or remove it",
             table.place_of(table.rows), table.columns.size() - 1);
    }
    table.columns[0].numbers.push_back(interval * static_cast<double>(table.rows++));
    for (size_t i = 1; i < table.columns.size(); ++i) {
      const json& value = row.is_array() ? row[i - 1] : row;
      table.columns[i].numbers.push_back(value.is_null() ? std::nan("") : value.get<double>());
    }
  }
  if (table.rows == 0) reject("{}: the file has no rows; remove it", name);
  return table;
} catch (const nlohmann::json::exception& error) {
  reject("{}: is not in Edge Impulse's format ({}); export it again, or as CSV", name,
         error.what());
}

}  // namespace trainhost
