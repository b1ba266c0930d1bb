// Reading and writing small pieces of text, whatever the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace trainhost {

// Drops spaces, tabs and no-break spaces at both ends.
std::string_view trimmed(std::string_view text);
// ASCII letters only.
std::string lowercase(std::string_view text);
void replace_all(std::string& text, std::string_view from, std::string_view to);
// In quotes for a message: cut short, and with control characters escaped.
std::string quote(std::string_view text);

// The whole text as a decimal number; "nan" and "inf" count.
std::optional<double> parse_real(std::string_view text);

// By http or https.
bool is_url(std::string_view text);

// "1.5 GiB"
std::string format_bytes(uint64_t bytes);
// "12,580"
std::string format_count(int64_t count);

}  // namespace trainhost
