#include "data/spellings.hpp"

#include <fmt/format.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <numeric>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {

std::vector<std::string> merge_spellings(Column& column, const DataSettings& config) {
  constexpr int64_t kTimesAsCommon = 10;
  std::vector<int64_t> counts(column.texts.size());
  for (const uint32_t code : column.codes) ++counts[code];
  boost::unordered_flat_map<std::string, uint32_t> commonest;
  for (uint32_t code = 1; code < counts.size(); ++code) {
    if (counts[code] < kTimesAsCommon) continue;
    uint32_t& best = commonest.try_emplace(folded_text(column.texts[code]), code).first->second;
    if (counts[code] > counts[best]) best = code;
  }
  std::vector<uint32_t> codes(counts.size());
  std::iota(codes.begin(), codes.end(), 0);
  std::vector<std::string> notes;
  for (uint32_t code = 1; code < counts.size() && !commonest.empty(); ++code) {
    const std::string& text = column.texts[code];
    const auto found = commonest.find(folded_text(text));
    if (found == commonest.end() || counts[code] == 0 ||
        kTimesAsCommon * counts[code] > counts[found->second] || config.label_map.contains(text))
      continue;
    codes[code] = found->second;
    if (!notes.empty()) continue;
    notes.push_back(fmt::format("took rare spellings as the usual ones, such as {} as {}",
                                quote(text), quote(column.texts[found->second])));
  }
  if (notes.empty()) return notes;
  for (uint32_t& code : column.codes) code = codes[code];
  return notes;
}

}  // namespace trainhost
