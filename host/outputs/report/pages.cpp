#include "outputs/report/pages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/verdict.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/search_facts.hpp"
#include "outputs/report/target_facts.hpp"
#include "outputs/report/task_plots.hpp"

namespace trainhost {
namespace {

Html cards(const Html& figures) {
  return figures.markup.empty() ? figures : element(R"(div class="cards")", figures);
}

// The one with more points: the step records', or the epochs'.
std::vector<Point> finest_curve(const RunView& run, const std::string& scalar) {
  return std::max(run.curve(scalar), run.curve("step/" + scalar),
                  [](const auto& a, const auto& b) { return a.size() < b.size(); });
}

// The monitor, and those that say most of the task.
std::vector<std::string> charted_metrics(const RunView& run) {
  std::vector<std::string> metrics;
  for (const std::string& metric : run.metrics()) {
    const bool is_telling = std::ranges::count(std::array{"accuracy", "average_precision", "mae",
                                                          "r2", "calibration_error"},
                                               metric) > 0;
    if (metric != "loss" && (is_telling || field(run.summary, "/monitor") == metric))
      metrics.push_back(metric);
  }
  return metrics;
}

// A chart of each quantity that every report has, with a series for each run.
std::vector<Chart> shared_charts(std::span<const RunView> runs) {
  std::vector<Chart> charts;
  const auto add = [&](const std::string& title, const std::string& scalar, bool is_amount) {
    Chart& chart = charts.emplace_back(Chart{title, "step", {}, !is_amount, is_amount});
    for (const RunView& run : runs)
      chart.series.push_back(
          {runs.size() > 1 ? run.name : "", finest_curve(run, scalar), chart.series.size()});
  };
  if (runs.size() > 1) {
    add("Training loss", "train_loss", false);
    add("Validation loss", "validation/loss", false);
  }
  for (const std::string& metric : charted_metrics(runs.front()))
    add("Validation " + metric, "validation/" + metric, false);
  add("Learning rate", "learning_rate", true);
  add("Gradient norm", "gradient_norm", false);
  add("Samples a second", kSamplesPerSecond, true);
  return charts;
}

Html own_curves(const RunView& run) {
  std::vector<Chart> charts = shared_charts({&run, 1});
  charts.insert(charts.begin(), Chart{"Loss",
                                      "step",
                                      {{"training, by step", run.curve("step/train_loss"), 5},
                                       {"training", run.curve("train_loss"), 0},
                                       {"validation", run.curve("validation/loss"), 1}},
                                      true});
  const double best = number_in(field(run.summary, "/best_step"));
  Html figures;
  for (Chart& chart : charts) {
    const bool is_validation = chart.title.starts_with("Validation");
    if (is_validation) chart.series[0].colour = 1;
    if (best > 0 && (is_validation || &chart == charts.data())) chart.best = best;
    figures += chart_html(chart);
  }
  return cards(figures);
}

Html tiles(const RunView& run) {
  Html all;
  const auto add = [&](std::string name, const std::string& value) {
    std::ranges::replace(name, '_', ' ');
    if (!value.empty())
      all += element(R"(div class="tile")", element("span", name) += element("b", value));
  };
  const std::string path = headline_path(run.summary);
  const Json headline = headline_of(run.summary);
  const std::string split = (field(headline, "/model") == "quantized" ? "quantized " : "") +
                            text_in(field(headline, "/split"));
  const std::string leading = text_in(field(headline, "/metric"));
  for (const std::string metric : {"accuracy", "f1", "micro_f1", "exact_match", "false_alarm_rate",
                                   "rmse", "r2", "mase", "coverage"}) {
    const double value = number_in(field(run.summary, fmt::format("{}/{}", path, metric)));
    const bool is_idle = metric == "rmse" && leading != "rmse";
    if (std::isfinite(value) && !is_idle)
      add(fmt::format("{} {}", split, metric), format_metric(metric, value));
  }
  if (const double baseline = number_in(field(headline, "/baseline")); std::isfinite(baseline))
    add("baseline " + leading, format_metric(leading, baseline));
  add("best epoch", format_fact(run, "/best_epoch"));
  const std::string searched = format_fact(run, "/search/spent_seconds");
  add("search time", searched);
  if (searched.empty()) add("training time", format_fact(run, "/train_seconds"));
  add("parameters", format_fact(run, "/parameters"));
  add("peak memory", format_fact(run, "/memory/peak_bytes"));
  return element(R"(div class="tiles")", all);
}

Html heading(const RunView& run) {
  const auto fact = [&](const char* path) { return format_fact(run, path); };
  std::string status = fact("/status");
  replace_all(status, "early_stopped", "stopped early");
  if (!fact("/stop_reason").empty()) status += ": " + fact("/stop_reason");
  if (!run.summary.is_null()) {
    status += fmt::format(" \u00b7 {} with {} \u00b7 {} ({}), {}, {}", fact("/task"),
                          fact("/model"), fact("/backend"), fact("/device"),
                          fact("/compile_backend"), fact("/precision"));
  }
  Html html = element("h1", run.name) += element(R"(p class="note")", status);
  if (!fact("/error").empty()) html += element(R"(p class="error")", fact("/error"));
  if (const std::string verdict = text_in(field(headline_of(run.summary), "/verdict"));
      !verdict.empty())
    html += element(R"(p class="error")", "T" + verdict.substr(1) + ".");
  return html += tiles(run);
}

Html device(const RunView& run) {
  Html tables = table_html(quantized_scores(run));
  TextTable widths{{"Layer", "bits a weight"}};
  for (const auto& [layer, bits] : field(run.summary, "/quantization/weight_bits").items())
    widths.push_back({layer, text_in(bits)});
  TextTable floats{{"Stays in floating point"}};
  for (const Json& layer : field(run.summary, "/quantization/float_layers"))
    floats.push_back({text_in(layer)});
  tables += table_html(widths);
  Html html = cards(tables += table_html(floats));
  const Json& target = field(run.summary, "/target");
  if (target.is_null()) return html;
  html += table_html(size_table(target));
  for (const std::string& finding : target_findings(target)) html += element("p", finding);
  return html += table_html(layer_table(target));
}

Html search_results(const Json& search) {
  constexpr size_t kShownCandidates = 25;
  if (search.is_null()) return {};
  Html html = element(
      "p", describe_search(search) +
               ". The winner was picked by these scores, so they flatter it; the test's do not.");
  html += cards(search_charts(search));
  return html += table_html(leaderboard(search, kShownCandidates));
}

Html costs(const Json& summary) {
  std::vector<Bar> memory;
  for (const auto& [name, bytes] : field(summary, "/memory/parts").items())
    memory.push_back({name, bytes, format_bytes(bytes)});
  std::vector<Bar> phases;
  for (const Json& phase : field(summary, "/profile/phases"))
    phases.push_back({phase.at("name"), phase.at("seconds"), format_duration(phase.at("seconds"))});
  std::vector<Bar> layers;
  for (const Json& layer : field(summary, "/profile/layers")) {
    const double seconds =
        number_in(layer.at("forward_seconds")) + number_in(layer.at("backward_seconds"));
    if (seconds > 0)
      layers.push_back({text_in(layer.at("name")) + " " + text_in(layer.at("op")), seconds,
                        format_duration(seconds)});
  }
  Html figures = bars_html("Predicted memory", memory);
  figures += bars_html("Time by phase", phases);
  Html html = cards(figures += bars_html("Time by layer, for one batch", layers));
  for (const Json& advice : field(summary, "/profile/advice"))
    html += element("p", "Advice: " + text_in(advice) + ".");
  return html;
}

}  // namespace

std::string run_page(const RunView& run) {
  Html body = heading(run);
  body += section("Search", search_results(run.search));
  body += section("Training", own_curves(run));
  body += section("Predictions", cards(task_plots(run)));
  body +=
      section("Results", cards(table_html(own_scores(run)) += table_html(run_facts({&run, 1}))));
  body += section("Classes", table_html(class_scores(run)));
  body += section("Worst samples", table_html(worst_samples(run)));
  Html reading;
  for (const Json& line : field(run.summary, "/data/reading"))
    reading += element("p", text_in(line));
  body += section("How the data was read", reading);
  body += section("For the device", device(run));
  body += section("Costs", costs(run.summary));
  body += section("Config", element("details", element("summary", "config.yaml") +=
                                               element("pre", run.config)));
  return page_text(run.name, body, field(run.summary, "/status") == "running");
}

std::string comparison_page(const std::string& title, std::span<const RunView> runs,
                            const Html& first) {
  Html body = element("h1", title) += first;
  if (runs.empty()) return page_text(title, body, false);
  body += section("Scores", table_html(compared_scores(runs)));
  body += section("Runs", table_html(run_facts(runs)));
  body +=
      element(R"(p class="note")", "In brackets is the difference from " + runs.front().name + ".");
  body += section("What differs in the configs", table_html(config_differences(runs)));
  Html curves;
  for (const Chart& chart : shared_charts(runs)) curves += chart_html(chart);
  body += section("Training", cards(curves));
  Html predictions;
  for (const RunView& run : runs) predictions += task_plots(run, run.name + ": ");
  return page_text(title, body += section("Predictions", cards(predictions)), false);
}

}  // namespace trainhost
