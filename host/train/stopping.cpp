#include "train/stopping.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr const char* kKey = "training.stop_when";

std::optional<double> parse_limit(const std::string& quantity, std::string_view text) {
  if (quantity == "seconds") return parse_duration(text);
  const bool is_percentage = text.ends_with('%');
  const std::optional<double> number =
      parse_real(trimmed(text.substr(0, text.size() - (is_percentage ? 1 : 0))));
  if (!number || !std::isfinite(*number)) return std::nullopt;
  return is_percentage ? *number / 100 : *number;
}

double value_of(const std::string& quantity, const Record& record, double seconds) {
  if (quantity == "epoch") return static_cast<double>(record.epoch);
  if (quantity == "steps") return static_cast<double>(record.global_step);
  if (quantity == "seconds") return seconds;
  if (quantity == "train_loss") return record.tally.mean_loss();
  return record.validation ? (*record.validation)[quantity] : std::nan("");
}

}  // namespace

StopRules::StopRules(const TrainingSettings& config, std::vector<std::string> metrics) {
  metrics.insert(metrics.end(), {"train_loss", "epoch", "steps", "seconds"});
  for (const std::string& text : config.stop_when) {
    Rule& rule = rules_.emplace_back(Rule{text, {}});
    std::string parts = lowercase(text);
    replace_all(parts, " and ", "\n");
    std::istringstream lines(parts + "\n");
    for (std::string part; std::getline(lines, part);) {
      const size_t start = std::min(part.find_first_of("<>"), part.size());
      const size_t end = std::min(part.find_first_not_of("<>=", start), part.size());
      const std::string quantity(trimmed(part.substr(0, start)));
      const std::string relation = part.substr(start, end - start);
      const std::optional<double> limit = parse_limit(quantity, trimmed(part.substr(end)));
      if (!limit || (relation.size() != 1 && relation != "<=" && relation != ">=")) {
        config.reject(kKey,
                      fmt::format("{} is no rule; write one such as \"loss < 0.1 and epoch >= "
                                  "5\", and list those of which any may hold",
                                  quote(text)));
      }
      if (std::ranges::count(metrics, quantity) == 0) {
        config.reject(kKey, fmt::format("this run has no {}; {}", quote(quantity),
                                        suggest(quantity, metrics)));
      }
      if (higher_is_better(quantity) && *limit > 1) {
        config.reject(kKey, fmt::format("{} is at most 1; write {:g} or {:g}%", quantity,
                                        *limit / 100, *limit));
      }
      rule.conditions.push_back({quantity, relation, *limit});
    }
  }
}

std::optional<std::string> StopRules::find_met(const Record& record, double seconds) const {
  const auto holds = [&](const Condition& condition) {
    const double value = value_of(condition.quantity, record, seconds);
    if (value == condition.limit) return condition.relation.ends_with('=');
    return condition.relation.starts_with('<') ? value < condition.limit : value > condition.limit;
  };
  for (const Rule& rule : rules_) {
    if (std::ranges::all_of(rule.conditions, holds)) return rule.text;
  }
  return std::nullopt;
}

}  // namespace trainhost
