// Text files with a whole series and its label on each line: aeon's .ts, and the UCR archive's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "formats/series.hpp"
#include "formats/table.hpp"

namespace trainhost {

// Each Series has one label or one target, as the config's task needs, or for anomaly detection
// perhaps neither. `text` comes from decode_text; `name` is for messages.
std::vector<Series> parse_ts(std::string_view text, const std::string& name,
                             const DataSettings& config);
std::vector<Series> parse_ucr(std::string_view text, const std::string& name,
                              const DataSettings& config);
// Reads series from the archives' ARFF files: a value for each attribute, or a relational one that
// has all the channels, and then the label.
std::vector<Series> series_of_rows(const Table& table, const DataSettings& config);

}  // namespace trainhost
