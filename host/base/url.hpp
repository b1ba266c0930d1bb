// Addresses, and how they are shown and stored without the passwords and tokens in them.
#pragma once

#include <string>
#include <string_view>

namespace trainhost {

// Whether it starts with http:// or https://.
bool is_url(std::string_view text);

// The address without a user, a password, a query or a fragment.
std::string public_url(std::string_view url);
// Applies public_url to each address within a text.
std::string without_secrets(std::string_view text);

// The name of its download in the cache. A password plays no part in it.
std::string download_key(std::string_view url);

// What a run's files hold. In place of any secret it has the download's key, so that the run can
// go on from the cache.
std::string storable_url(std::string_view url);
// Whether storable_url has taken a secret out of it.
bool lacks_secret(std::string_view url);

}  // namespace trainhost
