#include "base/http.hpp"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/installation.hpp"

namespace trainhost {
namespace {

// libcurl's own default is a path on the machine that built it.
const char* certificate_file() {
  const char* named = std::getenv("SSL_CERT_FILE");
  if (named != nullptr && *named != '\0') return named;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

}  // namespace

HttpClient start_http_client() {
  HttpClient curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) fail(ExitCode::unexpected, "libcurl did not start");
  curl_easy_setopt(curl.get(), CURLOPT_USERAGENT,
                   fmt::format("trainhost/{}", host_version()).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  if (const char* file = certificate_file()) curl_easy_setopt(curl.get(), CURLOPT_CAINFO, file);
  return curl;
}

std::string response_header(const HttpClient& client, const char* name) {
  curl_header* header = nullptr;
  const CURLHcode code = curl_easy_header(client.get(), name, 0, CURLH_HEADER, -1, &header);
  return code == CURLHE_OK ? header->value : "";
}

bool is_transient(long status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

double retry_delay(const HttpClient& client, int retry) {
  curl_off_t asked = 0;
  curl_easy_getinfo(client.get(), CURLINFO_RETRY_AFTER, &asked);
  return std::min(asked > 0 ? static_cast<double>(asked) : std::ldexp(0.2, retry), 30.0);
}

}  // namespace trainhost
