#include "outputs/export/c_library.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <set>
#include <vector>

#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kPortableFiles =
    "layers.c primitives.c quantized.c products.c frames.c spectra.c cepstra.c spectra_q15.c "
    "kernel_banks.c statistics.c resampling.c streams.c answers.c";

struct VariantSource {
  std::string_view macro;
  std::string_view condition;  // defines the macro where the variant can be compiled
  std::string_view files;
};

// By the CVariant.
constexpr std::array<VariantSource, 4> kVariantSources{{
    {},
    {"TH_DSP", R"(#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_SIMD32) && \
    defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#define TH_DSP
#endif
)",
     "words.c dsp.c dsp_q15.c"},
    {"TH_HELIUM",
     R"(#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE) && !defined(MODEL_DOUBLE) && \
    defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#if __ARM_FEATURE_MVE == 3
#include <arm_mve.h>
#define TH_HELIUM
#endif
#endif
)",
     "words.c helium.c helium_spectra.c dsp_q15.c"},
    {"TH_FIXED_POINT", R"(#if !defined(MODEL_DOUBLE) && !defined(MODEL_FLOAT)
#define TH_FIXED_POINT
#endif
)",
     "fixed_point.c"},
}};

struct Paragraph {
  std::string name;
  std::string text;
  std::set<std::string> mentions;
};

// A name's paragraphs. A variant's own helper has no portable one.
struct LibraryEntry {
  std::string name;
  std::optional<Paragraph> portable{};
  std::optional<Paragraph> special{};

  const Paragraph* paragraph(bool is_special) const {
    if (is_special && special) return &*special;
    return portable ? &*portable : nullptr;
  }
};

using LibraryEntries = std::vector<LibraryEntry>;

// Comments do not count.
Paragraph read_paragraph(std::string_view text) {
  const auto is_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
  };
  Paragraph paragraph{"", std::string(trimmed(text)), {}};
  bool is_named = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("/*")) at = std::min(text.find("*/", at), text.size() - 1);
    if (!text.substr(at).starts_with("th_") || (at > 0 && is_word(text[at - 1]))) continue;
    const size_t start = at;
    while (at < text.size() && is_word(text[at])) ++at;
    const auto name = paragraph.mentions.emplace(text.substr(start, at - start)).first;
    if (!is_named) paragraph.name = *name;
    is_named = is_named || text.substr(at).starts_with('(');
  }
  while (paragraph.text.ends_with('\n')) paragraph.text.pop_back();
  return paragraph;
}

std::vector<Paragraph> read_paragraphs(std::string_view files) {
  std::vector<Paragraph> all;
  for (const std::string& file : words_of(files)) {
    const std::string text = read_text_file(installed_data("c") / file);
    for (const auto part : std::views::split(text, std::string_view("\n\n"))) {
      Paragraph own = read_paragraph({part.begin(), part.end()});
      if (own.name.empty()) continue;
      all.push_back(own);
      if (own.name == "th_element" || !own.mentions.contains("th_element")) continue;
      replace_all(own.text, "th_element", "th_byte");
      replace_all(own.text, own.name, own.name + "_bytes");
      all.push_back(read_paragraph(own.text));
    }
  }
  return all;
}

// A variant's own helpers go before the next paragraph of its file that replaces a portable one.
LibraryEntries read_entries(const VariantSource& variant) {
  LibraryEntries entries;
  for (const Paragraph& paragraph : read_paragraphs(kPortableFiles))
    entries.push_back({paragraph.name, paragraph});
  LibraryEntries helpers;
  for (const Paragraph& paragraph : read_paragraphs(variant.files)) {
    const auto replaced = std::ranges::find(entries, paragraph.name, &LibraryEntry::name);
    if (replaced == entries.end()) {
      helpers.push_back({paragraph.name, std::nullopt, paragraph});
      continue;
    }
    replaced->special = paragraph;
    entries.insert(replaced, helpers.begin(), helpers.end());
    helpers.clear();
  }
  return entries;
}

const LibraryEntries& entries_for(CVariant variant) {
  static const std::vector<LibraryEntries> all = [] {
    std::vector<LibraryEntries> each(kVariantSources.size());
    std::ranges::transform(kVariantSources, each.begin(), read_entries);
    return each;
  }();
  return all.at(static_cast<size_t>(variant));
}

// For each entry, the paragraph that is needed, or null.
std::vector<const Paragraph*> needed_paragraphs(const LibraryEntries& entries,
                                                std::set<std::string> names, bool is_special) {
  std::vector<const Paragraph*> needed(entries.size());
  for (size_t i = entries.size(); i-- > 0;) {
    if (names.contains(entries[i].name)) needed[i] = entries[i].paragraph(is_special);
    if (needed[i] != nullptr) names.insert(needed[i]->mentions.begin(), needed[i]->mentions.end());
  }
  return needed;
}

}  // namespace

std::string library_for(std::string_view code, CVariant variant) {
  const VariantSource& source = kVariantSources.at(static_cast<size_t>(variant));
  const std::set<std::string> names = read_paragraph(code).mentions;
  const auto portable = needed_paragraphs(entries_for(variant), names, false);
  const auto special = needed_paragraphs(entries_for(variant), names, true);
  std::string text = portable == special ? "" : fmt::format("{}\n", source.condition);
  for (size_t i = 0; i < portable.size(); ++i) {
    if (portable[i] == special[i]) {
      if (portable[i] != nullptr) text += portable[i]->text + "\n\n";
    } else if (special[i] == nullptr) {
      text += fmt::format("#ifndef {}\n{}\n#endif\n\n", source.macro, portable[i]->text);
    } else {
      text += fmt::format("#ifdef {}\n{}\n{}#endif\n\n", source.macro, special[i]->text,
                          portable[i] == nullptr ? "" : "#else\n" + portable[i]->text + "\n");
    }
  }
  return text;
}

std::string compiled_library(std::string_view code, CVariant variant) {
  std::string text;
  for (const Paragraph* paragraph :
       needed_paragraphs(entries_for(variant), read_paragraph(code).mentions, true))
    text += paragraph == nullptr ? "" : paragraph->text + "\n";
  return text;
}

}  // namespace trainhost
