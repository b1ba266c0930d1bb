#pragma once

#include <memory>
#include <string>

namespace trainhost {

// A handle of libcurl's type CURL.
using HttpClient = std::unique_ptr<void, void (*)(void*)>;

// The client speaks http and https only, and trusts the certificates of SSL_CERT_FILE, or else the
// machine's own.
HttpClient start_http_client();

// A header of the last answer; empty if it has none.
std::string response_header(const HttpClient& client, const char* name);

// Whether an answer with this status may be another if the request is made again.
bool is_transient(long status);

// The seconds to wait before the retry with this number, from 0: what the last answer's
// Retry-After asks for, up to half a minute, or else a time that doubles.
double retry_delay(const HttpClient& client, int retry);

}  // namespace trainhost
