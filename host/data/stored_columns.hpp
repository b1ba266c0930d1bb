// The columns' roles and their encoding, as the weights' metadata holds them. docs/runs.md gives
// the fields.
#pragma once

#include "base/json.hpp"
#include "data/encoding.hpp"
#include "data/roles.hpp"

namespace trainhost {

// Null where the data is no tables.
Json columns_json(const Roles& roles, const Encoding& encoding);

// Throws where it is damaged. `channels` is the model's number of them.
void read_columns_json(const Json& json, int64_t channels, Roles& roles, Encoding& encoding);

}  // namespace trainhost
