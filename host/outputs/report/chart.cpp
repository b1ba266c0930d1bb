#include "outputs/report/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace trainhost {
namespace {

// These sizes are in the SVG's own units.
constexpr double kWidth = 380;
constexpr double kHeight = 220;
constexpr double kLeft = 52;
constexpr double kRight = kWidth - 14;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 34;
constexpr size_t kColours = 8;

class Axis {
 public:
  Axis(double start, double end) : start_(start), end_(end) {}

  void include(double value) {
    if (!std::isfinite(value)) return;
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
    is_whole_ = is_whole_ && value == std::round(value);
  }

  bool is_empty() const { return low_ > high_; }
  bool is_logarithmic() const { return is_logarithmic_; }

  // Fixes the axis's range, once it has seen the last value.
  void fix_range(bool may_be_logarithmic, double margin) {
    is_logarithmic_ = may_be_logarithmic && low_ > 0 && high_ > 100 * low_;
    low_ = scaled(low_);
    high_ = scaled(high_);
    const double size = std::max(std::abs(low_), std::abs(high_));
    double room = margin * (high_ - low_);
    if (high_ - low_ <= std::max(1e-5 * size, 1e-300)) room = size < 1e-290 ? 1 : 0.1 * size;
    low_ -= low_ == 0 ? 0 : room;
    high_ += room;
  }

  double place(double value) const {
    return std::lerp(start_, end_, (scaled(value) - low_) / (high_ - low_));
  }

  // Ticks fall at multiples of 1, 2 or 5 times a power of ten, or at powers of ten.
  std::vector<double> ticks() const {
    const double rough = (high_ - low_) / 6;
    double step = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
    if (is_logarithmic_ || (is_whole_ && high_ - low_ >= 1)) step = std::ceil(step);
    std::vector<double> ticks;
    for (int i = 0; i < 8; ++i) {
      const double tick = (std::ceil(low_ / step) + i) * step;
      if (tick <= high_) ticks.push_back(is_logarithmic_ ? std::pow(10, tick) : tick);
    }
    return ticks;
  }

 private:
  double scaled(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

  double start_;
  double end_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -low_;
  bool is_logarithmic_ = false;
  bool is_whole_ = true;
};

std::string tick_text(double value) {
  const double size = std::abs(value);
  for (const auto& [unit, suffix] : {std::pair{1e9, "G"}, {1e6, "M"}}) {
    if (size >= unit && size < 1e3 * unit) return fmt::format("{:.6g}{}", value / unit, suffix);
  }
  return size >= 1e4 && size < 1e6 ? fmt::format("{:.6g}k", value / 1e3)
                                   : fmt::format("{:.6g}", value);
}

std::string line(const char* style, Point from, Point to) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, from.x,
                     from.y, to.x, to.y);
}

std::string label(Point place, const char* anchor, std::string_view text) {
  return element(fmt::format(R"(text x="{:.1f}" y="{:.1f}" text-anchor="{}")", place.x, place.y,
                             anchor),
                 text)
      .markup;
}

std::string draw_axes(const Chart& chart, const Axis& x, const Axis& y) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += line("grid", {kLeft, y.place(tick)}, {kRight, y.place(tick)});
    svg += label({kLeft - 6, y.place(tick) + 4}, "end", tick_text(tick));
  }
  for (const double tick : x.ticks()) {
    svg += line("grid", {x.place(tick), kTop}, {x.place(tick), kBottom});
    svg += label({x.place(tick), kBottom + 15}, "middle", tick_text(tick));
  }
  if (chart.best) {
    svg += line("mark", {x.place(*chart.best), kTop}, {x.place(*chart.best), kBottom});
    svg += label({x.place(*chart.best), kTop - 3}, "middle", "best");
  }
  return svg + label({(kLeft + kRight) / 2, kHeight - 3}, "middle", chart.x_label);
}

std::string draw_series(const Trace& series, const Axis& x, const Axis& y) {
  const bool has_dots = series.style >= Trace::Style::dots || series.points.size() == 1;
  std::string path;
  std::string spread;
  std::string way_back;
  for (size_t i = 0; i < series.points.size(); ++i) {
    const Point& point = series.points[i];
    if (!std::isfinite(point.x + point.y)) continue;
    const auto at = [&](double value) {
      return fmt::format("{:.1f} {:.1f}", x.place(point.x), y.place(value));
    };
    path += has_dots ? fmt::format("M{}h0", at(point.y)) : (path.empty() ? "M" : "L") + at(point.y);
    if (i >= std::min(series.low.size(), series.high.size()) || !(series.low[i] < series.high[i]))
      continue;
    spread += (has_dots || spread.empty() ? "M" : "L") + at(series.low[i]);
    (has_dots ? spread : way_back).insert(has_dots ? spread.size() : 0, "L" + at(series.high[i]));
  }
  const auto shape = [&](const char* style, const std::string& steps) {
    return steps.empty() ? ""
                         : fmt::format(R"(<path class="{} c{}" d="{}"/>)", style,
                                       series.colour % kColours, steps);
  };
  if (has_dots)
    return shape("spans", spread) +
           shape(series.style == Trace::Style::large_dots ? "dots large" : "dots", path);
  return shape("band", spread + way_back) +
         shape(series.style == Trace::Style::dashed ? "dashed" : "line", path);
}

}  // namespace

Html chart_html(const Chart& chart) {
  Axis x(kLeft, kRight);
  Axis y(kBottom, kTop);
  Html legend;
  for (const Trace& series : chart.series) {
    for (const Point& point : series.points) {
      x.include(point.x);
      y.include(point.y);
    }
    for (const double value : series.low) y.include(value);
    for (const double value : series.high) y.include(value);
    if (series.points.empty() || series.name.empty()) continue;
    legend += element("span", element(fmt::format(R"(i class="c{}")", series.colour % kColours),
                                      "") += {escaped(series.name)});
  }
  if (x.is_empty() || y.is_empty()) return {};
  if (chart.best) x.include(*chart.best);
  if (chart.starts_at_zero) y.include(0);
  x.fix_range(false, 0.02);
  y.fix_range(chart.may_be_logarithmic, 0.05);

  Html svg{draw_axes(chart, x, y)};
  for (const Trace& series : chart.series) svg.markup += draw_series(series, x, y);
  Html figure = element("figcaption", chart.title + (y.is_logarithmic() ? " (log scale)" : ""));
  figure += element(fmt::format(R"(svg viewBox="0 0 {} {}" role="img" aria-label="{}")", kWidth,
                                kHeight, escaped(chart.title)),
                    svg);
  return element("figure", figure += element(R"(div class="legend")", legend)) += {"\n"};
}

}  // namespace trainhost
