#include "outputs/report/run_view.hpp"

#include <fnmatch.h>

#include <cmath>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text_file.hpp"
#include "config/config.hpp"

namespace trainhost {

std::string run_name(const RunFolder& folder) {
  std::filesystem::path path = std::filesystem::absolute(folder.path).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const std::filesystem::path parent = path.parent_path().filename();
  const bool is_timestamped =
      fnmatch("2[0-9][0-9][0-9][01][0-9][0-3][0-9]-[0-2]*", parent.c_str(), 0) == 0;
  return is_timestamped ? parent / path.filename() : path.filename();
}

void RunView::add(const Json& record, const Scalars& scalars) {
  const double step = record.at("global_step");
  for (const auto& [scalar, value] : scalars) add_point(scalar, {step, value});
  if (record.contains(kSamplesPerSecond)) return;
  const double rate =
      number_in(record.value("samples", Json())) / number_in(record.value("train_seconds", Json()));
  if (std::isfinite(rate)) add_point(curve_prefix(record) + kSamplesPerSecond, {step, rate});
}

void RunView::add_point(const std::string& scalar, Point point) {
  constexpr std::string_view kValidation = "validation/";
  const auto [entry, is_new] = curves_.try_emplace(scalar);
  if (is_new && scalar.starts_with(kValidation))
    metrics_.push_back(scalar.substr(kValidation.size()));
  entry->second.last = point;
  if (Point* kept = entry->second.points.next()) *kept = point;
}

std::vector<Point> RunView::curve(const std::string& scalar) const {
  const auto found = curves_.find(scalar);
  if (found == curves_.end()) return {};
  std::vector<Point> points = found->second.points.kept();
  if (points.empty() || points.back().x != found->second.last.x)
    points.push_back(found->second.last);
  return points;
}

RunView read_run(const RunFolder& folder) {
  if (!is_present(folder.config()) ||
      !(is_present(folder.metrics()) || is_present(folder.summary())))
    reject("{}: holds no run; give a folder that has config.yaml and metrics.jsonl",
           folder.path.string());
  RunView view(run_name(folder), read_text_file(folder.config()));
  config_values(view.config, folder.config().string());  // so that an error names the file
  view.summary = read_json_file(folder.summary());
  view.search = read_json_file(folder.search());
  view.plot = read_json_file(folder.plot());
  read_records(folder.metrics(), [&](const Json& record) { view.add(record, scalars_of(record)); });
  return view;
}

}  // namespace trainhost
