#include "http.hpp"

#include <curl/curl.h>
#include <unistd.h>

#include <cstdlib>

#include "failure.hpp"
#include "installation.hpp"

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

}  // namespace trainhost
