#include "data/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace trainhost {
namespace {

// Rarer ones count as unseen.
constexpr size_t kMostCategories = 256;

std::vector<std::string> commonest(const std::vector<std::string>& texts,
                                   const std::vector<int64_t>& counts) {
  std::vector<size_t> seen;
  for (size_t code = 0; code < counts.size(); ++code) {
    if (counts[code] > 0) seen.push_back(code);
  }
  std::ranges::sort(seen, [&](size_t a, size_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : texts[a] < texts[b];
  });
  seen.resize(std::min(seen.size(), kMostCategories));
  std::vector<std::string> categories;
  categories.reserve(seen.size());
  for (const size_t code : seen) categories.push_back(texts[code]);
  std::ranges::sort(categories);
  return categories;
}

double origin_of(const Corpus& corpus, size_t channel) {
  return corpus.input_origins.empty() ? 0 : corpus.input_origins[channel];
}

}  // namespace

int64_t ColumnCode::width() const {
  if (kind == ColumnKind::category) return std::ssize(categories);
  return (kind == ColumnKind::date ? 5 : 1) + (is_flagged ? 1 : 0);
}

int64_t encoded_width(const Encoding& encoding) {
  return std::transform_reduce(encoding.begin(), encoding.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&ColumnCode::width));
}

bool expands(const Encoding& encoding) {
  return std::ranges::any_of(
      encoding, [](const ColumnCode& code) { return !code.is_number() || code.is_flagged; });
}

std::vector<int64_t> channels_of_inputs(const Encoding& encoding) {
  std::vector<int64_t> channels;
  for (int64_t channel = 0; channel < std::ssize(encoding); ++channel)
    channels.insert(channels.end(), encoding[channel].width(), channel);
  return channels;
}

Encoding fit_encoding(const Corpus& corpus, std::span<const Piece> training) {
  const size_t channels = corpus.channels;
  Encoding encoding(channels);
  std::vector<std::vector<int64_t>> counts(channels);
  for (size_t i = 0; i < channels; ++i) {
    encoding[i].kind = corpus.kind_of(static_cast<int64_t>(i));
    if (encoding[i].kind == ColumnKind::category)
      counts[i].resize(corpus.categories[i].texts().size());
  }
  std::vector<double> filled(channels);
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  for (const Piece& piece : training) {
    const std::span<const float> row = corpus.values_of(corpus.recordings[piece.recording]);
    for (size_t i = 0; i < channels; ++i) {
      const double value = row[i];
      if (std::isnan(value)) continue;
      if (!counts[i].empty() && value >= 0 && value < static_cast<double>(counts[i].size()))
        ++counts[i][static_cast<size_t>(value)];
      ++filled[i];
      sums[i] += value;
      squares[i] += value * value;
    }
  }
  for (size_t i = 0; i < channels; ++i) {
    ColumnCode& code = encoding[i];
    if (code.kind == ColumnKind::category) {
      code.categories = commonest(corpus.categories[i].texts(), counts[i]);
      continue;
    }
    const double mean = sums[i] / std::max(filled[i], 1.0);
    code.fill = mean + origin_of(corpus, i);
    code.is_flagged = filled[i] < static_cast<double>(training.size());
    code.is_wide = origin_of(corpus, i) != 0;
    if (code.kind == ColumnKind::date)
      code.spread =
          std::sqrt(std::max((squares[i] / std::max(filled[i], 1.0)) - (mean * mean), 1.0));
  }
  return encoding;
}

void encode_values(const Encoding& encoding, Corpus& corpus) {
  const size_t channels = encoding.size();
  std::vector<std::vector<float>> places(channels);
  std::vector<float> fills(channels);
  for (size_t i = 0; i < channels; ++i) {
    const ColumnCode& code = encoding[i];
    fills[i] = code.is_flagged ? NAN : static_cast<float>(code.fill - origin_of(corpus, i));
    if (code.kind != ColumnKind::category || i >= corpus.categories.size()) continue;
    for (const std::string& text : corpus.categories[i].texts()) {
      const auto found = std::ranges::lower_bound(code.categories, text);
      const bool is_known = found != code.categories.end() && *found == text;
      places[i].push_back(is_known ? static_cast<float>(found - code.categories.begin()) : -1);
    }
  }
  for (size_t start = 0; start < corpus.values.size(); start += channels) {
    float* row = &corpus.values[start];
    for (size_t i = 0; i < channels; ++i) {
      if (std::isnan(row[i])) {
        row[i] = fills[i];
      } else if (!places[i].empty() && row[i] >= 0 &&
                 row[i] < static_cast<float>(places[i].size())) {
        row[i] = places[i][static_cast<size_t>(row[i])];
      }
    }
  }
}

void encode_row(const Encoding& encoding, const Scaling& scaling, const float* row, float* inputs) {
  for (size_t i = 0; i < encoding.size(); ++i) {
    const ColumnCode& code = encoding[i];
    const bool is_missing = std::isnan(row[i]);
    if (code.kind == ColumnKind::category) {
      const float place = is_missing && code.categories[0].empty() ? 0 : row[i];
      const auto count = static_cast<float>(code.categories.size());
      std::fill_n(inputs, code.categories.size(), 0.0F);
      if (place >= 0 && place < count) inputs[static_cast<size_t>(place)] = 1;
      inputs += code.categories.size();
      continue;
    }
    if (code.kind == ColumnKind::date) {
      const float days = is_missing ? static_cast<float>(code.fill) : row[i];
      *inputs++ = static_cast<float>((days - code.fill) / code.spread);
      for (const float cycle : {kDaysInYear, kDaysInWeek}) {
        const double angle = 2 * std::numbers::pi * std::fmod(days, cycle) / cycle;
        *inputs++ = static_cast<float>(std::sin(angle));
        *inputs++ = static_cast<float>(std::cos(angle));
      }
    } else if (is_missing) {
      *inputs++ = static_cast<float>(
          scaling.scale.empty() ? code.fill : (code.fill - scaling.offset[i]) / scaling.scale[i]);
    } else {
      *inputs++ = row[i];
    }
    if (code.is_flagged) *inputs++ = is_missing ? 1 : 0;
  }
}

}  // namespace trainhost
