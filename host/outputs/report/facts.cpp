#include "outputs/report/facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "config/config.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/verdict.hpp"

namespace trainhost {
namespace {

std::vector<std::string> headings(std::span<const RunView> runs, const char* first) {
  std::vector<std::string> row{first};
  for (const RunView& run : runs) row.push_back(run.name);
  return row;
}

void add_unless_blank(std::vector<std::string> row, TextTable& table) {
  if (std::ranges::count(row, "") + 1 < std::ssize(row)) table.push_back(std::move(row));
}

// Adds the metrics of `split` that any of the runs has, in the summaries' order.
void add_metrics(std::span<const RunView> runs, const std::string& split,
                 std::vector<std::string>& metrics) {
  for (const RunView& run : runs) {
    for (const auto& [name, value] : field(run.summary, "/" + split).items()) {
      if (value.is_number() && std::ranges::count(metrics, name) == 0) metrics.push_back(name);
    }
  }
}

double score_of(const RunView& run, const std::string& split, const std::string& metric) {
  const Json& scores = field(run.summary, "/" + split);
  return scores.contains(metric) ? number_in(scores.at(metric)) : std::nan("");
}

std::string format_score(const std::string& metric, double value) {
  if (std::isnan(value)) return "";
  return metric == "samples" ? format_count(std::llround(value)) : format_metric(metric, value);
}

}  // namespace

std::string format_fact(const RunView& run, const std::string& path) {
  const Json& fact = field(run.summary, path);
  if (!fact.is_number()) return path == "/status" && fact.is_null() ? "unfinished" : text_in(fact);
  const double value = fact;
  // A model that was fitted in closed form, or joined from members, has had no epochs.
  const bool is_fitted =
      field(run.summary, "/steps") == 0 && number_in(field(run.summary, "/fit_seconds")) > 0;
  if (is_fitted && path == "/train_seconds")
    return format_duration(number_in(field(run.summary, "/fit_seconds")));
  if (is_fitted && value == 0) return "";
  if (path.ends_with("_seconds")) return format_duration(value);
  if (path.ends_with("_bytes")) return format_bytes(fact);
  if (path.ends_with("_share")) return fmt::format("{:.1f}%", 100 * value);
  if (path.ends_with("flops_per_sec")) return fmt::format("{:.3g} GFLOP/s", value / 1e9);
  return format_count(std::llround(value));
}

TextTable run_facts(std::span<const RunView> runs) {
  struct Fact {
    const char* name;
    const char* path;
    bool has_ratio = false;
  };
  constexpr std::array kFacts{
      Fact{"status", "/status"},
      Fact{"model", "/model"},
      Fact{"parameters", "/parameters", true},
      Fact{"backend", "/backend"},
      Fact{"compile backend", "/compile_backend"},
      Fact{"precision", "/precision"},
      Fact{"training samples", "/data/training_samples"},
      Fact{"epochs", "/epochs"},
      Fact{"steps", "/steps"},
      Fact{"best epoch", "/best_epoch"},
      Fact{"search time", "/search/spent_seconds"},
      Fact{"training time", "/train_seconds", true},
      Fact{"validation time", "/validation_seconds", true},
      Fact{"samples a second", "/performance.throughput.global.samples_per_sec", true},
      Fact{"arithmetic", "/performance.flops_per_sec", true},
      Fact{"waiting for data", "/performance.data_wait_share"},
      Fact{"quantized flash", "/target/quantized/flash_bytes", true},
      Fact{"quantized RAM", "/target/quantized/ram_bytes", true},
      Fact{"predicted memory", "/memory/predicted_bytes"},
      Fact{"peak memory", "/memory/peak_bytes", true}};
  TextTable table{headings(runs, "Run")};
  for (const Fact& fact : kFacts) {
    std::vector<std::string> row{fact.name};
    for (const RunView& run : runs) {
      const double ratio =
          number_in(field(run.summary, fact.path)) / number_in(field(runs[0].summary, fact.path));
      const bool has_ratio = fact.has_ratio && std::isnormal(ratio) && ratio != 1;
      row.push_back(format_fact(run, fact.path) +
                    (has_ratio ? fmt::format(" ({:.2f}x)", ratio) : ""));
    }
    add_unless_blank(std::move(row), table);
  }
  return table;
}

TextTable compared_scores(std::span<const RunView> runs) {
  TextTable table{headings(runs, "Score")};
  for (const std::string split : {"quantization/test", "test", "validation"}) {
    std::vector<std::string> metrics;
    add_metrics(runs, split, metrics);
    for (const std::string& metric : metrics) {
      std::vector<std::string> row{
          fmt::format("{} {}", split.starts_with("quant") ? "quantized test" : split, metric)};
      for (const RunView& run : runs) {
        const double change = score_of(run, split, metric) - score_of(runs[0], split, metric);
        row.push_back(format_score(metric, score_of(run, split, metric)));
        if (std::abs(change) > 0)
          row.back() += fmt::format(" ({}{})", change > 0 ? "+" : "-",
                                    format_score(metric, std::abs(change)));
      }
      table.push_back(std::move(row));
    }
  }
  return table;
}

TextTable config_differences(std::span<const RunView> runs) {
  std::vector<ConfigValues> configs;
  std::set<std::string> keys;
  for (const RunView& run : runs) {
    for (const auto& [key, value] : configs.emplace_back(config_values(run.config, run.name)))
      keys.insert(key);
  }
  TextTable table{headings(runs, "Key")};
  for (const std::string& key : keys) {
    std::vector<std::string> row{key};
    for (ConfigValues& config : configs) row.push_back(config[key]);
    if (std::count(row.begin() + 1, row.end(), row[1]) < std::ssize(runs))
      table.push_back(std::move(row));
  }
  return table;
}

TextTable own_scores(const RunView& run) {
  std::vector<std::string> metrics;
  for (const char* split : {"validation", "test"}) add_metrics({&run, 1}, split, metrics);
  TextTable table{{field(run.summary, "/quantization").is_null() ? "Of the best weights"
                                                                 : "Of the float weights",
                   "validation", "test"}};
  for (const std::string& metric : metrics) {
    table.push_back({metric, format_score(metric, score_of(run, "validation", metric)),
                     format_score(metric, score_of(run, "test", metric))});
  }
  return table;
}

TextTable quantized_scores(const RunView& run) {
  const std::string split =
      field(run.summary, "/quantization/test").is_null() ? "validation" : "test";
  std::vector<std::string> metrics;
  add_metrics({&run, 1}, "quantization/" + split, metrics);
  TextTable table{{"On the " + split + " split", "float", "quantized"}};
  for (const std::string& metric : metrics) {
    table.push_back({metric, format_score(metric, score_of(run, split, metric)),
                     format_score(metric, score_of(run, "quantization/" + split, metric))});
  }
  return table;
}

TextTable class_scores(const RunView& run) {
  constexpr size_t kShown = 40;
  const Json& all = field(run.summary, headline_path(run.summary) + "/per_class");
  std::vector<Json> rows(all.begin(), all.end());
  const bool is_cut = rows.size() > kShown;
  // A label that neither occurs nor is given has no F1, and goes last.
  if (is_cut)
    std::ranges::stable_sort(rows, {},
                             [](const Json& row) { return std::fmin(number_in(row.at("f1")), 2); });
  const bool are_labels = field(all, "/0").contains("average_precision");
  const bool counts_steps = task_of(text_in(field(run.summary, "/task"))).labels_steps();
  std::vector<std::string> metrics{"precision", "recall", "f1"};
  if (are_labels) metrics.insert(metrics.end(), {"average_precision", "auroc"});
  TextTable table{{is_cut ? (are_labels ? "The worst labels" : "The worst classes")
                          : (are_labels ? "Label" : "Class"),
                   counts_steps ? "steps" : "samples"}};
  table[0].insert(table[0].end(), metrics.begin(), metrics.end());
  for (const Json& row : std::span(rows).first(std::min(rows.size(), kShown))) {
    table.push_back({text_in(row.at("class")), format_count(row.at("samples"))});
    for (const std::string& metric : metrics)
      table.back().push_back(format_score(metric, number_in(row.at(metric))));
  }
  return table;
}

TextTable worst_samples(const RunView& run) {
  TextTable table(1);
  const Json& all = field(run.summary, headline_path(run.summary) + "/worst");
  for (const auto& [key, value] : field(all, "/0").items()) table[0].push_back(key);
  for (const Json& sample : all) {
    std::vector<std::string>& row = table.emplace_back();
    for (const auto& [key, value] : sample.items())
      row.push_back(value.is_number_float() ? format_score(key, value) : text_in(value));
  }
  return table;
}

std::vector<std::string> table_lines(const TextTable& table) {
  std::vector<size_t> widths(table.front().size());
  for (const std::vector<std::string>& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : table) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}", row[i], widths[i] + 2);
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace trainhost
