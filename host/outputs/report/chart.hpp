// Curves and scatter plots, as SVG.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "outputs/report/html.hpp"

namespace trainhost {

struct Point {
  double x = 0;
  double y = 0;
};

struct Trace {
  enum class Style : uint8_t { line, dashed, dots, large_dots };

  std::string name;
  std::vector<Point> points;  // those that are not finite are left out
  size_t colour = 0;
  Style style = Style::line;
  // Either none or one for each point: a band around a line, or a stroke through each dot.
  std::vector<double> low{};
  std::vector<double> high{};
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Trace> series;
  bool may_be_logarithmic = false;  // it is, where the values are positive and far apart
  bool starts_at_zero = false;
  std::optional<double> best{};  // an x to mark
};

// Empty if it has no point.
Html chart_html(const Chart& chart);

}  // namespace trainhost
