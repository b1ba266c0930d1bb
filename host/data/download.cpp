#include "data/download.hpp"

#include <curl/curl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <fstream>

#include "clock.hpp"
#include "data/cache.hpp"
#include "failure.hpp"
#include "http.hpp"
#include "run/log.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;
struct Transfer {
  std::ofstream file;
  Clock::time_point last_report = Clock::now();
};

size_t take_bytes(const char* bytes, size_t /*size*/, size_t count, void* transfer) {
  std::ofstream& file = static_cast<Transfer*>(transfer)->file;
  return file.write(bytes, static_cast<std::streamsize>(count)) ? count : 0;
}

int show_progress(void* transfer, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/,
                  curl_off_t /*sent*/) {
  Clock::time_point& last = static_cast<Transfer*>(transfer)->last_report;
  if (Clock::now() - last < std::chrono::milliseconds(has_status_line() ? 100 : 5000)) return 0;
  last = Clock::now();
  const std::string text = fmt::format("download {}{}", format_bytes(done),
                                       total > 0 ? " of " + format_bytes(total) : "");
  has_status_line() ? set_status_line(text) : spdlog::info("{}", text);
  return 0;
}

void download(const std::string& url, const fs::path& file) {
  const HttpClient curl = start_http_client();
  Transfer transfer{std::ofstream(file, std::ios::binary)};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_REDIR_PROTOCOLS_STR, lowercase(url).starts_with("https") ? "https" : "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 60L);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_WRITEFUNCTION, take_bytes);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, show_progress);
  set(CURLOPT_XFERINFODATA, &transfer);
  const CURLcode code = curl_easy_perform(curl.get());
  if (has_status_line()) set_status_line("");
  transfer.file.close();
  if (!transfer.file) {
    fail(ExitCode::unexpected, "{}: cannot be written; free some space, or set TRAINHOST_CACHE",
         file.string());
  }
  if (code != CURLE_OK) {
    reject("{}: cannot be downloaded ({}); try again, or fetch it yourself and give its path", url,
           reason[0] == '\0' ? curl_easy_strerror(code) : reason.data());
  }
  // A sign-in or error page that was kept would be read in the data's place ever after.
  const char* type = nullptr;
  curl_easy_getinfo(curl.get(), CURLINFO_CONTENT_TYPE, &type);
  if (type != nullptr && lowercase(type).starts_with("text/html")) {
    reject("{}: is a web page; give the address of the file itself", url);
  }
}

}  // namespace

std::string file_name_of_url(const std::string& url) {
  std::string name = url.substr(0, url.find_first_of("?#"));
  name.erase(0, std::max(name.rfind('/') + 1, std::max<size_t>(name.size(), 100) - 100));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return name.empty() || name.starts_with('.') ? "download" + name : name;
}

fs::path downloaded(const std::string& url) {
  fs::path file = cache_folder("downloads") / Digest().add(url).hex() / file_name_of_url(url);
  if (fs::exists(file)) return file;
  spdlog::info("download {}", url);
  create_whole(file, [&](const fs::path& partial) { download(url, partial); });
  spdlog::info("download {}, kept as {}", format_bytes(fs::file_size(file)), file.string());
  return file;
}

}  // namespace trainhost
