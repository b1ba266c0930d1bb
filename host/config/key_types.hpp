// How each type of key is read into its Config field.
#pragma once

#include "config/keys.hpp"

namespace trainhost::key_types {

inline constexpr int64_t kMillion = 1'000'000;
inline constexpr Bounds kNotNegative{0, 1e30};
inline constexpr OnResume kFixed = OnResume::fixed;

// `words` are the texts that have a meaning of their own.
KeyType text(std::string Config::* field, const std::vector<std::string>& words = {});
KeyType choice(std::string Config::* field, const std::vector<std::string>& choices);
KeyType path(std::filesystem::path Config::* field);
KeyType path_or_url(std::filesystem::path Config::* field);
KeyType integer(int64_t Config::* field, int64_t low, int64_t high);
KeyType real(double Config::* field, const Bounds& bounds);
KeyType on_off(bool Config::* field);
KeyType duration(double Config::* field);

// A single value stands for a list of one.
KeyType names(std::vector<std::string> Config::* field, const std::vector<std::string>& choices);
KeyType texts(std::vector<std::string> Config::* field);
KeyType integers(std::vector<int64_t> Config::* field, int64_t low, int64_t high);
KeyType reals(std::vector<double> Config::* field, const Bounds& bounds);
KeyType column_list(ColumnChoice Config::* field);

// `auto` leaves it to the data, and `none` is a list of no names.
KeyType role_columns(ColumnChoice Config::* field);
KeyType pattern(std::string Config::* field);

// Kept as it was written, for the stage that knows its form.
KeyType keys_and_values(std::optional<Setting> Config::* field, const std::string& form);

// `auto` leaves these empty.
KeyType auto_or_integer(std::optional<int64_t> Config::* field, int64_t low, int64_t high);
KeyType auto_or_real(std::optional<double> Config::* field, const Bounds& bounds);
KeyType auto_or_duration(std::optional<double> Config::* field);
KeyType auto_or_on_off(std::optional<bool> Config::* field);
KeyType auto_or_size(std::optional<uint64_t> Config::* field);

// `word` leaves the key open, for a value that is chosen from the data.
KeyType chosen(KeyType type, const std::string& word = "auto");

// Those of one key each.
KeyType text_encoding();
KeyType header_place();
KeyType class_renaming();
KeyType weights_of_classes();
KeyType bit_search();
KeyType generated_data();
KeyType split_shares();
KeyType columns();
KeyType logarithm_base();
KeyType augmenters();
KeyType layers();
KeyType stop_command();

}  // namespace trainhost::key_types
