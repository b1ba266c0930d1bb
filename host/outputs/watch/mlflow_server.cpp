#include "outputs/watch/mlflow_server.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <trainhost/sdk/records.hpp>

#include <cstdlib>
#include <thread>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

namespace trainhost {
namespace {

size_t take_answer(char* bytes, size_t /*one*/, size_t size, void* answer) {
  constexpr size_t kLongestAnswer = 1U << 24U;
  auto& text = *static_cast<std::string*>(answer);
  text.append(bytes, size);
  return text.size() > kLongestAnswer ? 0 : size;
}

int check_abandoned(void* is_abandoned, curl_off_t /*total*/, curl_off_t /*done*/,
                    curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return (*static_cast<std::function<bool()>*>(is_abandoned))() ? 1 : 0;
}

}  // namespace

std::string mlflow_variable(const char* name) {
  return std::string(sdk::text_of(std::getenv(name)));
}

MlflowServer::MlflowServer(std::string uri, bool is_trusted, std::function<bool()> is_abandoned)
    : uri_(std::move(uri)), is_abandoned_(std::move(is_abandoned)), curl_(start_http_client()) {
  while (uri_.ends_with('/')) uri_.pop_back();
  name_ = public_url(uri_);
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl_.get(), option, value);
  };
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // or giving up would wait for a name lookup
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_TIMEOUT, 120L);
  set(CURLOPT_WRITEFUNCTION, take_answer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, check_abandoned);
  set(CURLOPT_XFERINFODATA, &is_abandoned_);
  // libcurl keeps credentials from any other host or port that a redirect leads to.
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_POSTREDIR, long{CURL_REDIR_POST_ALL});
  set(CURLOPT_REDIR_PROTOCOLS_STR, lowercase(uri_).starts_with("https") ? "https" : "http,https");
  if (const std::string bundle = mlflow_variable("MLFLOW_TRACKING_SERVER_CERT_PATH");
      !bundle.empty())
    set(CURLOPT_CAINFO, bundle.c_str());
  const std::string insecure = lowercase(mlflow_variable("MLFLOW_TRACKING_INSECURE_TLS"));
  if (insecure == "true" || insecure == "1") {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (is_trusted) use_credentials();
}

void MlflowServer::use_credentials() {
  const auto set = [&](CURLoption option, const std::string& value) {
    curl_easy_setopt(curl_.get(), option, value.c_str());
  };
  const std::string user = mlflow_variable("MLFLOW_TRACKING_USERNAME");
  const std::string password = mlflow_variable("MLFLOW_TRACKING_PASSWORD");
  const std::string token = mlflow_variable("MLFLOW_TRACKING_TOKEN");
  if (!user.empty() && !password.empty()) {
    set(CURLOPT_USERNAME, user);
    set(CURLOPT_PASSWORD, password);
  } else if (!token.empty()) {
    curl_easy_setopt(curl_.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token);
  }
  const std::string certificate = mlflow_variable("MLFLOW_TRACKING_CLIENT_CERT_PATH");
  if (!certificate.empty()) set(CURLOPT_SSLCERT, certificate);
}

bool MlflowServer::pause(double seconds) const {
  for (const Clock::time_point end = seconds_from_now(seconds); Clock::now() < end;) {
    if (is_abandoned_()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

Json MlflowServer::get(const std::string& endpoint, const std::string& key,
                       const std::string& value) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(curl_.get(), value.data(), static_cast<int>(value.size())), curl_free);
  return call(fmt::format("{}?{}={}", endpoint, key, escaped ? escaped.get() : ""), "");
}

Json MlflowServer::post(const std::string& endpoint, const Json& body) {
  return call(endpoint, json_text(body));
}

Json MlflowServer::call(const std::string& path, const std::string& body) {
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  std::string text;
  curl_easy_setopt(curl_.get(), CURLOPT_URL,
                   fmt::format("{}/api/2.0/mlflow/{}", uri_, path).c_str());
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEDATA, &text);
  if (body.empty()) {
    curl_easy_setopt(curl_.get(), CURLOPT_HTTPGET, 1L);
  } else {
    curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDS, body.c_str());
  }
  constexpr int kRetries = 5;
  long status = 0;
  for (int retry = 0;; ++retry) {
    text.clear();
    const CURLcode code = curl_easy_perform(curl_.get());
    if (code == CURLE_ABORTED_BY_CALLBACK) throw MlflowError("it is too slow to answer", "");
    if (code != CURLE_OK) throw MlflowError(curl_easy_strerror(code), "");
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (!is_transient(status) || retry == kRetries || !pause(retry_delay(curl_, retry))) break;
  }
  Json answer = Json::parse(text, nullptr, false);
  if (status == 200 && answer.is_object()) return answer;
  const std::string message = text_in(field(answer, "/message"));
  throw MlflowError(fmt::format("it answers {}, {}", status,
                                message.empty() ? quote(text) : message.substr(0, 300)),
                    text_in(field(answer, "/error_code")));
}

}  // namespace trainhost
