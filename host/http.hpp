#pragma once

#include <memory>

namespace trainhost {

// Of libcurl's type CURL.
using HttpClient = std::unique_ptr<void, void (*)(void*)>;

// For http and https only. It trusts the certificates of SSL_CERT_FILE, or else the machine's own.
HttpClient start_http_client();

}  // namespace trainhost
