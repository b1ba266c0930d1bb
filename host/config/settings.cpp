#include "config/settings.hpp"

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "config/given.hpp"
#include "config/keys.hpp"
#include "config/yaml.hpp"

namespace trainhost {

std::string feature_key(std::string_view leaf) {
  return fmt::format("{}.{}", kFeatureSection, leaf);
}

bool FeatureSettings::has_transform(std::string_view name) const {
  return std::ranges::count(data_proc_transforms, name) > 0 ||
         std::ranges::count(feat_ext_transform, name) > 0;
}

std::optional<std::string> DataSettings::mapped_label(const std::string& label) const {
  const auto found = label_map.find(label);
  return found == label_map.end() ? label : found->second;
}

int64_t FeatureSettings::stride_rows() const {
  if (hop) return *hop;
  return static_cast<int64_t>((static_cast<double>(frame_size) * stride_size) + 1e-9);
}

double FeatureSettings::downsample_ratio() const {
  if (!has_transform("Downsample")) return 1;
  const double ratio = sampling_rate / new_sr;
  return resampling == "plain" ? std::floor(ratio + 1e-9) : ratio;
}

bool Settings::is_typed(const std::string& key) const {
  return places.contains(key) && places.at(key).starts_with(kTyped);
}

int64_t TrainingSettings::total_updates(int64_t updates_in_epoch) const {
  const int64_t updates = updates_in_epoch * training_epochs;
  return max_steps > 0 ? std::min(updates, max_steps) : updates;
}

std::string_view Settings::resolved_section(std::string_view section) const {
  const size_t start = resolved.find(fmt::format("\n{}:\n", section)) + 1;
  size_t end = resolved.find('\n', start);
  while (resolved[end + 1] == ' ') end = resolved.find('\n', end + 1);
  return std::string_view(resolved).substr(start, end - start);
}

void Settings::set(const std::string& key, const std::string& value) {
  const Key& entry = *find_key(key);
  open_keys.erase(key);
  const std::string yaml = entry.type.read(parse_yaml_value(value, file.string(), key), {}, *this);
  const std::string lead = fmt::format("\n  {}: ", entry.leaf());
  const size_t start = resolved.find(lead) + lead.size();
  resolved.replace(start, resolved.find('\n', start) - start, yaml);
  if (key == "common.task_type") task = task_of(task_type);
}

void Settings::choose(const std::string& key, const std::string& value) {
  if (!is_open(key)) return;
  set(key, value);
  if (!is_open(key)) choices[key] = value;
}

void Settings::adopt(const ConfigValues& values) {
  for (const auto& [key, value] : values) choose(key, value);
}

void Settings::reject(const std::string& key, const std::string& problem) const {
  trainhost::reject("{}: {}: {}", places.contains(key) ? places.at(key) : file.string(), key,
                    problem);
}

}  // namespace trainhost
