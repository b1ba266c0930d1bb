#include "watch/mlflow_server.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <cstdlib>

#include "text/text.hpp"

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

MlflowServer::MlflowServer(std::string uri, std::function<bool()> is_abandoned)
    : uri_(std::move(uri)), is_abandoned_(std::move(is_abandoned)), curl_(start_http_client()) {
  while (uri_.ends_with('/')) uri_.pop_back();
  name_ = uri_;
  if (const size_t at = name_.rfind('@'); at != std::string::npos) {
    const size_t start = name_.find("//") + 2;
    name_.erase(start, at + 1 - start);
  }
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
  if (const char* bundle = std::getenv("MLFLOW_TRACKING_SERVER_CERT_PATH"))
    set(CURLOPT_CAINFO, bundle);
  if (const char* user = std::getenv("MLFLOW_TRACKING_USERNAME")) {
    set(CURLOPT_USERNAME, user);
    set(CURLOPT_PASSWORD, std::getenv("MLFLOW_TRACKING_PASSWORD"));
  } else if (const char* token = std::getenv("MLFLOW_TRACKING_TOKEN")) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token);
  }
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
  const CURLcode code = curl_easy_perform(curl_.get());
  if (code == CURLE_ABORTED_BY_CALLBACK) throw MlflowError("it is too slow to answer", "");
  if (code != CURLE_OK) throw MlflowError(curl_easy_strerror(code), "");
  long status = 0;  // NOLINT(google-runtime-int): libcurl's type
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  Json answer = Json::parse(text, nullptr, false);
  if (status == 200 && answer.is_object()) return answer;
  const std::string message = text_in(field(answer, "/message"));
  throw MlflowError(fmt::format("it answers {}, {}", status,
                                message.empty() ? quote(text) : message.substr(0, 300)),
                    text_in(field(answer, "/error_code")));
}

}  // namespace trainhost
