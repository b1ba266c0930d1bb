// A page that needs no other file and runs no script. Text is escaped where it enters: a
// std::string is always text, and an Html always markup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

// Also fit for an attribute in double quotes.
std::string escaped(std::string_view text);

// `tag` is ours, with any attributes: `p class="note"`.
Html element(std::string_view tag, const Html& content);
Html element(std::string_view tag, std::string_view text);

// Empty if `content` is.
Html section(std::string_view title, const Html& content);

// The first row is the headings, and each row's first cell is its name.
using TextTable = std::vector<std::vector<std::string>>;
Html table_html(const TextTable& rows);

struct Bar {
  std::string name;
  double size = 0;
  std::string value;
};

// Draws bars, with each one's share of their sum. Empty if there are none.
Html bars_html(std::string_view title, const std::vector<Bar>& bars);

// One that `reloads` does so every few seconds.
std::string page_text(std::string_view title, const Html& body, bool reloads);
bool is_our_page(std::string_view text);

}  // namespace trainhost
