#include <fmt/ranges.h>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "commands/commands.hpp"
#include "config/config.hpp"
#include "data/inspection.hpp"
#include "outputs/report/facts.hpp"

namespace trainhost {
namespace {

// A name may hold anything, and a terminal would act on some of it.
std::string shown_cell(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.10g}", value.get<double>());
  if (value.is_number()) return format_count(value);
  const std::string text = quote(text_in(value));
  return text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

// Prints a table with a column for each of the keys that any row has.
void print_rows(const Json& rows, std::initializer_list<const char*> keys) {
  constexpr size_t kMostLines = 100;
  if (rows.empty()) return;
  TextTable table(1 + std::min(rows.size(), kMostLines));
  for (const char* key : keys) {
    if (std::ranges::none_of(rows, [&](const Json& row) { return row.contains(key); })) continue;
    table[0].emplace_back(key);
    for (size_t i = 1; i < table.size(); ++i)
      table[i].push_back(shown_cell(rows[i - 1].value(key, Json())));
  }
  fmt::print("\n{}\n", fmt::join(table_lines(table), "\n"));
  if (rows.size() > kMostLines)
    fmt::print("and {} more, which --json lists\n", rows.size() - kMostLines);
}

void print_findings(const Json& json) {
  if (!json.contains("duplicates")) return;
  fmt::print("\n");
  const Json& duplicates = json.at("duplicates");
  if (duplicates.at("example").is_null()) {
    fmt::print("No validation or test sample is a copy of a training one.\n");
  } else {
    fmt::print(
        "{} of the validation split and {} of the test are copies of training data, such as {}.\n",
        text_in(duplicates.at("validation")), text_in(duplicates.at("test")),
        text_in(duplicates.at("example")));
  }
  for (const Json& column : json.at("predicts_alone")) {
    fmt::print(
        "{} alone removes {:.0f}% of the error of a constant answer. If it is not known before the "
        "answer "
        "is, list it in dataset.ignore_columns.\n",
        quote(text_in(column.at("column"))), 100 * number_in(column.at("explains")));
  }
}

void print_inspection(const Json& json) {
  fmt::print("{}", json.at("reading").empty() ? counted(json.at("files"), "file")
                                              : text_in(json.at("reading").at(0)));
  if (!json.at("time_step").is_null()) fmt::print("; steps of {}", text_in(json.at("time_step")));
  fmt::print("\n");
  if (!json.at("task").is_null()) {
    fmt::print("{}{}\n", text_in(json.at("task")),
               json.contains("sample_shape")
                   ? ", with samples of " + sdk::describe(json.at("sample_shape").get<sdk::Shape>())
                   : "");
  }
  print_rows(json.at("columns"),
             {"name", "role", "type", "missing", "distinct", "min", "max", "reason"});
  print_rows(json.at("classes"), {"class", "training", "validation", "test"});
  Json splits = Json::array();
  for (const auto& [name, split] : field(json, "/splits").items()) {
    splits.push_back(split);
    splits.back()["split"] = name;
    splits.back()["by"] = json.at("split_by");
  }
  print_rows(splits, {"split", "by", "samples", "groups", "from", "to"});
  print_findings(json);
}

}  // namespace

int run_inspection(const Request& request, bool prints_json) {
  set_verbosity("quiet");  // stdout is the inspection's alone
  const Config config = load_data_config(request.file, request.overrides);
  const bool is_bare = config.is_typed("dataset.input_data_path");
  const Json json = inspect_data(config, is_bare);
  if (prints_json) {
    fmt::print("{}\n", json_text(json, 2));
  } else {
    print_inspection(json);
  }
  if (json.at("problem").is_null()) return 0;
  std::fflush(stdout);
  if (!is_bare) reject("{}", text_in(json.at("problem")));
  logger().warn("to train, a config must decide this: {}", text_in(json.at("problem")));
  return 0;
}

}  // namespace trainhost
