// Reading and writing small pieces of text, whatever the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

// Drops spaces, tabs and no-break spaces at both ends.
std::string_view trimmed(std::string_view text);
// ASCII letters only.
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);
// Split at white space.
std::vector<std::string> words_of(std::string_view text);
void replace_all(std::string& text, std::string_view from, std::string_view to);
// The text in quotes for a message: cut short, and with control characters escaped.
std::string quote(std::string_view text);
// A path as one word of a POSIX shell's command.
std::string shell_word(std::string text);

// The whole text as a decimal number; "nan" and "inf" count.
std::optional<double> parse_real(std::string_view text);

// Reads seconds from "90", "90s", "500ms", "1.5 h", "1h30m" or "1:30:00".
std::optional<double> parse_duration(std::string_view text);

// "1.5 GiB"
std::string format_bytes(uint64_t bytes);
// "0.25 ms", "12.3 s", "1 h 05 min"
std::string format_duration(double seconds);
// "12,580"
std::string format_count(int64_t count);
// "1 row", "12,580 rows"
std::string counted(int64_t count, std::string_view noun);
// Escapes a cell for a spreadsheet, which would run a cell that starts like a formula.
std::string csv_cell(std::string text);

}  // namespace trainhost
