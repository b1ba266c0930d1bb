// The readers of tables other than CSV files. Each `name` is for messages.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "formats/table.hpp"

namespace trainhost {

Table read_parquet(const std::filesystem::path& file, const std::string& name,
                   const FormatSettings& config);

// A sheet may have titles, units and totals, as a CSV file may.
Table read_xlsx(const std::filesystem::path& file, const std::string& name,
                const FormatSettings& config);

// Each `text` comes from decode_text.

// Weka's format, but for its sparse rows. A relational attribute is a column of texts.
Table parse_arff(std::string_view text, const std::string& name, const FormatSettings& config);
// The Monash archive's series, in long format.
Table parse_tsf(std::string_view text, const std::string& name);
// Edge Impulse's data acquisition format.
Table parse_acquisition(std::string_view text, const std::string& name);

}  // namespace trainhost
