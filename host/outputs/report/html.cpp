#include "outputs/report/html.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace trainhost {
namespace {

constexpr std::string_view kPageStart = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="trainhost">
)";

// The series' colours are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::string_view kStyle = R"(
:root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1c2330;--soft:#5b6575;--line:#e0e4ea}
@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1d2128;--ink:#e6e9ee;--soft:#9aa4b2;--line:#323844}}
*{box-sizing:border-box}
body{margin:0 auto;padding:24px;max-width:1280px;background:var(--page);color:var(--ink);
font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}
h1{font-size:24px;margin:0 0 4px}h2{font-size:17px;margin:26px 0 10px}
p{margin:4px 0}.note{color:var(--soft)}.error{color:#d55e00;white-space:pre-wrap}
.cards,.tiles{display:grid;gap:12px;align-items:start}
.cards{grid-template-columns:repeat(auto-fill,minmax(min(360px,100%),1fr))}
.tiles{grid-template-columns:repeat(auto-fit,minmax(138px,1fr));margin-top:14px}
figure,.tile,.sheet,details{margin:0;padding:12px 14px;background:var(--card);
border:1px solid var(--line);border-radius:8px;overflow-x:auto}
.wide{grid-column:1/-1}section>.sheet+*,.cards+*{margin-top:12px}
.tile b{display:block;font-size:21px}.tile span{color:var(--soft)}
figcaption,summary{font-weight:600}figcaption{margin-bottom:4px}pre{white-space:pre-wrap}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:4px 8px;text-align:right;border-bottom:1px solid var(--line);overflow-wrap:break-word}
th{font-weight:400;color:var(--soft)}th:first-child{text-align:left}tr:last-child>*{border:0}
.bars td:nth-child(2){width:30%}.bars td{white-space:nowrap}
.bars i{display:block;height:9px;min-width:1px;border-radius:2px;background:#0072b2}
.matrix{width:auto}.matrix td{min-width:44px;text-align:center;border:1px solid var(--card)}
.matrix th{border:0;max-width:220px}.matrix th span{writing-mode:vertical-rl;max-height:160px}
.matrix tr:first-child th{text-align:center;vertical-align:bottom}
svg{display:block;width:100%;height:auto}svg text{font-size:11px;fill:var(--soft)}
.grid{stroke:var(--line)}.mark{stroke:var(--soft);stroke-dasharray:3 3}
.line,.dashed,.dots,.spans{fill:none;stroke:currentColor;stroke-linejoin:round;stroke-linecap:round}
.line{stroke-width:1.8}.dashed{stroke-width:1.2;stroke-dasharray:5 4}
.dots{stroke-width:4;opacity:.75}.large{stroke-width:9}.spans{opacity:.25}.band{fill:currentColor;opacity:.2}
.legend{display:flex;flex-wrap:wrap;gap:0 14px;font-size:12px}
.legend i{display:inline-block;width:10px;height:10px;margin-right:5px;border-radius:2px;background:currentColor}
.c0{color:#0072b2}.c1{color:#d55e00}.c2{color:#009e73}.c3{color:#cc79a7}.c4{color:#e69f00}
.c5{color:#56b4e9}.c6{color:var(--ink)}.c7{color:#999}
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(c));
    } else if (static_cast<unsigned char>(c) < 0x20 && c != '\n' && c != '\t') {
      safe += fmt::format("\\x{:02x}", c);
    } else {
      safe += c;
    }
  }
  return safe;
}

Html element(std::string_view tag, const Html& content) {
  return {fmt::format("<{}>{}</{}>", tag, content.markup, tag.substr(0, tag.find(' ')))};
}

Html element(std::string_view tag, std::string_view text) {
  return element(tag, Html{escaped(text)});
}

Html section(std::string_view title, const Html& content) {
  if (content.markup.empty()) return {};
  return element("section", element("h2", title) += content) += {"\n"};
}

Html table_html(const TextTable& rows) {
  if (rows.size() < 2) return {};
  Html body;
  for (const std::vector<std::string>& row : rows) {
    Html cells;
    for (size_t i = 0; i < row.size(); ++i)
      cells += element(i == 0 || &row == rows.data() ? "th" : "td", row[i]);
    body += element("tr", cells);
  }
  return element(R"(div class="sheet")", element("table", body));
}

Html bars_html(std::string_view title, const std::vector<Bar>& bars) {
  double sum = 0;
  for (const Bar& bar : bars) sum += bar.size;
  if (!(sum > 0)) return {};
  const double largest = std::ranges::max(bars, {}, &Bar::size).size;
  Html rows;
  for (const Bar& bar : bars) {
    Html cells = element("th", bar.name);
    cells += element(
        "td", element(fmt::format(R"(i style="width:{:.1f}%")", 100 * bar.size / largest), ""));
    cells += element("td", bar.value);
    cells += element("td", fmt::format("{:.0f}%", 100 * bar.size / sum));
    rows += element("tr", cells);
  }
  return element("figure", element("figcaption", title) += element(R"(table class="bars")", rows));
}

std::string page_text(std::string_view title, const Html& body, bool reloads) {
  return fmt::format(
      R"({}<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">{}
<title>{}</title><style>{}</style></head>
<body>{}</body></html>
)",
      kPageStart, reloads ? R"(<meta http-equiv="refresh" content="5">)" : "", escaped(title),
      kStyle, body.markup);
}

bool is_our_page(std::string_view text) {
  return text.starts_with(kPageStart);
}

}  // namespace trainhost
