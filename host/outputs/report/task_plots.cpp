#include "outputs/report/task_plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "data/tasks/verdict.hpp"

namespace trainhost {
namespace {

using Matrix = std::vector<std::vector<int64_t>>;

// More classes than this make no readable matrix.
constexpr size_t kMostClasses = 40;

// Each is a true class, a predicted one and a count.
Matrix confused_cells(const Json& scores) {
  if (scores.contains("confusions")) return scores.at("confusions");
  Matrix cells;
  const Matrix matrix = scores.at("confusion_matrix");
  for (int64_t actual = 0; actual < std::ssize(matrix); ++actual) {
    for (int64_t predicted = 0; predicted < std::ssize(matrix[actual]); ++predicted) {
      if (matrix[actual][predicted] > 0)
        cells.push_back({actual, predicted, matrix[actual][predicted]});
    }
  }
  return cells;
}

Html commonest_confusions(const std::string& title, const Matrix& cells,
                          const std::vector<std::string>& labels) {
  std::vector<Bar> bars;
  for (const std::vector<int64_t>& cell : cells) {
    if (cell.at(0) == cell.at(1)) continue;
    bars.push_back({fmt::format("{} taken for {}", labels.at(cell[0]), labels.at(cell[1])),
                    static_cast<double>(cell.at(2)), format_count(cell[2])});
  }
  std::ranges::stable_sort(bars, std::greater(), &Bar::size);
  if (constexpr size_t kShown = 15; bars.size() > kShown + 1) {
    Bar rest{"all others", 0, ""};
    for (const Bar& bar : std::span(bars).subspan(kShown)) rest.size += bar.size;
    rest.value = format_count(std::llround(rest.size));
    bars.resize(kShown);
    bars.push_back(rest);
  }
  return bars_html(title, bars);
}

Html confusion_matrix(const std::string& title, const Matrix& matrix,
                      const std::vector<std::string>& labels) {
  Html headings = element("th", "true \u2193 predicted \u2192");
  const bool are_short =
      std::ranges::all_of(labels, [](const std::string& label) { return label.size() <= 4; });
  for (const std::string& label : labels)
    headings += are_short ? element("th", label) : element("th", element("span", label));
  Html rows = element("tr", headings += element("th", "recall"));
  for (size_t actual = 0; actual < labels.size(); ++actual) {
    const std::vector<int64_t>& counts = matrix.at(actual);
    const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end()));
    const auto share = [&](size_t predicted) {
      return static_cast<double>(counts.at(predicted)) / total;
    };
    Html cells = element("th", labels[actual]);
    for (size_t predicted = 0; predicted < labels.size(); ++predicted) {
      // The root keeps a few mistakes visible.
      const double shade = counts.at(predicted) == 0 ? 0 : 0.55 * std::sqrt(share(predicted));
      cells += element(fmt::format(R"x(td style="background:rgba({},{:.2f})")x",
                                   actual == predicted ? "0,114,178" : "213,94,0", shade),
                       format_count(counts.at(predicted)));
    }
    rows += element("tr", cells += element(
                              "td", total == 0 ? "" : fmt::format("{:.1f}%", 100 * share(actual))));
  }
  return element(labels.size() > 3 ? R"(figure class="wide")" : "figure",
                 element("figcaption", title) += element(R"(table class="matrix")", rows));
}

Html confusions(const Json& summary, const std::string& prefix) {
  const std::string split = text_in(field(headline_of(summary), "/split"));
  const Json& scores = field(summary, headline_path(summary));
  if (!scores.contains("confusion_matrix")) return {};
  std::vector<std::string> labels{"normal", "anomalous"};
  if (task_of(text_in(summary.at("task"))).predicts_labels())
    labels = field(summary, "/data/labels");
  if (labels.size() > kMostClasses)
    return commonest_confusions(fmt::format("{}Commonest mistakes, {} split", prefix, split),
                                confused_cells(scores), labels);
  return confusion_matrix(fmt::format("{}Confusion matrix, {} split", prefix, split),
                          scores.at("confusion_matrix"), labels);
}

std::vector<double> numbers(const Json& panel, const std::string& name) {
  std::vector<double> values;
  for (const Json& value : field(panel, "/" + name)) values.push_back(number_in(value));
  return values;
}

std::vector<Point> numbered(const std::vector<double>& values, double first) {
  std::vector<Point> points(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    points[i] = {first + static_cast<double>(i), values[i]};
  return points;
}

Trace predictions(const Json& panel) {
  Trace series{"predicted",
               numbered(numbers(panel, "predicted"), 1),
               1,
               Trace::Style::line,
               numbers(panel, "low"),
               numbers(panel, "high")};
  if (series.low != series.high) series.name += ", with its interval";
  return series;
}

Chart predicted_against_true(const Json& panel) {
  const std::vector<double> actual = numbers(panel, "actual");
  Trace series = predictions(panel);
  series.style = Trace::Style::dots;
  for (size_t i = 0; i < series.points.size(); ++i) series.points[i].x = actual.at(i);
  Trace perfect{"perfect", {}, 7, Trace::Style::dashed};
  if (!actual.empty()) {
    const auto [low, high] = std::ranges::minmax(actual);
    perfect.points = {{low, low}, {high, high}};
  }
  return {
      "Predicted against true: " + text_in(panel.at("target")), "true value", {series, perfect}};
}

Chart forecast(const Json& panel) {
  std::vector<double> values = numbers(panel, "history");
  const double first = 1 - static_cast<double>(values.size());
  for (const double value : numbers(panel, "actual")) values.push_back(value);
  return {"Forecast of " + text_in(panel.at("target")),
          "steps ahead",
          {{"true", numbered(values, first)}, predictions(panel)}};
}

Chart anomaly_scores(const Json& plot) {
  Chart chart{"Anomaly scores", "sample", {}, true};
  double last = 0;
  for (const char* label : {"normal", "anomalous"}) {
    Trace series{label, {}, chart.series.size(), Trace::Style::dots};
    for (const Json& point : plot.at(label)) {
      series.points.push_back({number_in(point.at(0)), number_in(point.at(1))});
      last = std::max(last, series.points.back().x);
    }
    chart.series.push_back(std::move(series));
  }
  if (const double threshold = number_in(plot.at("threshold")); std::isfinite(threshold))
    chart.series.push_back(
        {"threshold", {{0, threshold}, {last, threshold}}, 6, Trace::Style::dashed});
  return chart;
}

// Two bands, of the true and the predicted classes, in which each run of a class has its colour.
Html step_labels(const RunView& run, const std::string& prefix) {
  const Matrix steps = run.plot.at("steps");
  const Json& labels = field(run.summary, "/data/labels");
  // The golden angle keeps neighbouring classes' hues apart, however many there are.
  const auto colour = [](int64_t label) {
    return fmt::format("hsl({} 62% {}%)", (205 + (label * 137)) % 360, label % 2 == 0 ? 45 : 60);
  };
  Html figure = element("figcaption", fmt::format("{}The class at each step, {} split", prefix,
                                                  text_in(field(run.plot, "/split"))));
  std::set<int64_t> shown;
  for (const size_t side : {0, 1}) {
    Html band;
    for (size_t first = 0, end = 1; first < steps.size(); first = end++) {
      const int64_t label = steps[first].at(side);
      while (end < steps.size() && steps[end].at(side) == label) ++end;
      shown.insert(label);
      band += element(fmt::format(R"(i style="flex:{};background:{}")", end - first, colour(label)),
                      "");
    }
    figure += element(R"(p class="note")", side == 0 ? "true" : "predicted");
    figure += element(R"(div style="display:flex;height:28px")", band);
  }
  Html legend;
  for (const int64_t label : std::views::take(shown, kMostClasses)) {
    Html entry = element(fmt::format(R"(i style="color:{}")", colour(label)), "");
    legend += element("span",
                      entry += element("span", text_in(field(labels, fmt::format("/{}", label)))));
  }
  return element(R"(figure class="wide")", figure += element(R"(p class="legend")", legend));
}

}  // namespace

Html task_plots(const RunView& run, const std::string& prefix) {
  const Json& kind = field(run.plot, "/kind");
  std::vector<Chart> charts;
  if (kind == "anomaly_scores") charts.push_back(anomaly_scores(run.plot));
  for (const Json& panel : field(run.plot, "/panels"))
    charts.push_back(kind == "forecasts" ? forecast(panel) : predicted_against_true(panel));
  Html figures = kind == "step_labels" ? step_labels(run, prefix) : Html();
  for (Chart& chart : charts) {
    chart.title =
        fmt::format("{}{}, {} split", prefix, chart.title, text_in(field(run.plot, "/split")));
    figures += chart_html(chart);
  }
  return figures += confusions(run.summary, prefix);
}

}  // namespace trainhost
