// How each type of key is read into its field.
#pragma once

#include "config/keys.hpp"

namespace trainhost::key_types {

inline constexpr int64_t kMillion = 1'000'000;
inline constexpr Bounds kNotNegative{0, 1e30};
inline constexpr Bounds kPositive{0, 1e30, true};
inline constexpr Bounds kShare{0, 1};
inline constexpr int64_t kMostSteps = kMillion * kMillion;
inline constexpr OnResume kFixed = OnResume::fixed;

template <class Value>
struct Reader {
  std::string description;
  Accepts accepts;
  // Stores the value and returns it as YAML. A relative path is taken from `folder`.
  std::function<std::string(const Setting& value, const std::filesystem::path& folder,
                            Value& field)>
      read;
  std::string open_word{};  // the value that leaves the key to be chosen from the data
};

// `words` are the texts that have a meaning of their own.
Reader<std::string> text(const std::vector<std::string>& words = {});
Reader<std::string> choice(const std::vector<std::string>& choices);
Reader<std::filesystem::path> path();
Reader<std::filesystem::path> path_or_url();
Reader<int64_t> integer(int64_t low, int64_t high);
Reader<double> real(const Bounds& bounds);
Reader<bool> on_off();
Reader<double> duration();

// A single value stands for a list of one.
Reader<std::vector<std::string>> names(const std::vector<std::string>& choices);
Reader<std::vector<std::string>> texts();
Reader<std::vector<int64_t>> integers(int64_t low, int64_t high);
Reader<std::vector<double>> reals(const Bounds& bounds);
Reader<ColumnChoice> column_list();

// `auto` leaves it to the data, and `none` is a list of no names.
Reader<ColumnChoice> role_columns();
Reader<std::string> pattern();

// Kept as it was written, for the stage that knows its form.
Reader<std::optional<Setting>> keys_and_values(const std::string& form);

// `auto` leaves these empty.
Reader<std::optional<int64_t>> auto_or_integer(int64_t low, int64_t high);
Reader<std::optional<double>> auto_or_real(const Bounds& bounds);
Reader<std::optional<double>> auto_or_duration();
Reader<std::optional<double>> auto_or_frequency();
Reader<std::optional<bool>> auto_or_on_off();
Reader<std::optional<uint64_t>> auto_or_size();

// `word` leaves the key open, for a value that is chosen from the data.
template <class Value>
Reader<Value> chosen(Reader<Value> reader, const std::string& word = "auto") {
  std::vector<std::string>& words = reader.accepts.words;
  const bool lists_words = reader.accepts.kind == Accepts::Kind::only_words || !words.empty();
  reader.description = word + (lists_words ? ", " : ", or ") + reader.description;
  words.insert(words.begin(), word);
  reader.open_word = word;
  return reader;
}

// These types have one key each.
Reader<std::string> text_encoding();
Reader<std::optional<int64_t>> header_place();
Reader<LabelMap> class_renaming();
Reader<std::optional<Setting>> weights_of_classes();
Reader<std::optional<bool>> bit_search();
Reader<std::optional<GeneratedData>> generated_data();
Reader<SplitShares> split_shares();
Reader<ColumnChoice> columns();
Reader<double> logarithm_base();
Reader<std::optional<Setting>> augmenters();
Reader<std::optional<Setting>> layers();
Reader<std::optional<Setting>> members();
Reader<StopCommand> stop_command();

}  // namespace trainhost::key_types
