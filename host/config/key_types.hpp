// How each type of key is read into its Config field.
#pragma once

#include "config/keys.hpp"

namespace trainhost::key_types {

KeyType text(std::string Config::* field);
KeyType choice(std::string Config::* field, const std::vector<std::string>& choices);
KeyType path(std::filesystem::path Config::* field);
KeyType integer(int64_t Config::* field, int64_t low, int64_t high);
KeyType real(double Config::* field, const Bounds& bounds);
KeyType on_off(bool Config::* field);

// `auto` leaves these empty.
KeyType auto_or_integer(std::optional<int64_t> Config::* field, int64_t low, int64_t high);
KeyType auto_or_on_off(std::optional<bool> Config::* field);
KeyType auto_or_size(std::optional<uint64_t> Config::* field);

// Those of one key each.
KeyType generated_data();
KeyType split_shares();
KeyType transforms();
KeyType columns();
KeyType layers();

}  // namespace trainhost::key_types
