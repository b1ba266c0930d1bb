#include "data/download.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <fstream>
#include <regex>
#include <thread>

#include "base/cache.hpp"
#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/http.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "data/data_file.hpp"
#include "formats/archive.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

constexpr int kDownloadRetries = 4;

// What is kept beside a download: its file's name, and what tells the server which version it is.
struct Receipt {
  std::string name;
  std::string etag;
  std::string modified;
};

struct Transfer {
  std::ofstream file;
  uint64_t written = 0;
  uint64_t received = 0;  // before any content encoding is undone
  Clock::time_point last_report = Clock::now();

  // A compressed download has the same limit as an archive.
  bool expands_too_far() const { return written > std::max<uint64_t>(256U << 20U, 200 * received); }
};

size_t take_bytes(const char* bytes, size_t /*size*/, size_t count, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  transfer.written += count;
  transfer.file.write(bytes, static_cast<std::streamsize>(count));
  return transfer.file && !transfer.expands_too_far() ? count : 0;
}

int show_progress(void* context, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/,
                  curl_off_t /*sent*/) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  transfer.received = done;
  if (seconds_since(transfer.last_report) < (has_status_line() ? 0.1 : 5)) return 0;
  transfer.last_report = Clock::now();
  const std::string text = fmt::format("download {}{}", format_bytes(done),
                                       total > 0 ? " of " + format_bytes(total) : "");
  has_status_line() ? set_status_line(text) : logger().info("{}", text);
  return 0;
}

std::string safe_file_name(std::string name) {
  name.erase(0, std::max(name.find_last_of("/\\") + 1, std::max<size_t>(name.size(), 100) - 100));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return name.empty() || name.starts_with('.') ? "download" + name : name;
}

// One address, asked for until it answers or the retries are spent.
class Request {
 public:
  Request(const std::string& url, const Receipt& earlier) : url_(url) {
    std::string encoded = url;
    replace_all(encoded, " ", "%20");
    set(CURLOPT_URL, encoded.c_str());
    set(CURLOPT_REDIR_PROTOCOLS_STR, lowercase(url).starts_with("https") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 60L);
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_WRITEFUNCTION, take_bytes);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, show_progress);
    const std::string condition = earlier.etag.empty() ? "If-Modified-Since: " + earlier.modified
                                                       : "If-None-Match: " + earlier.etag;
    if (!condition.ends_with(' ')) headers_.reset(curl_slist_append(nullptr, condition.c_str()));
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  void fetch_into(const fs::path& file) {
    for (int retry = 0; attempt(file) && retry < kDownloadRetries; ++retry)
      std::this_thread::sleep_for(std::chrono::duration<double>(retry_delay(curl_, retry)));
  }

  bool is_unchanged() const { return code_ == CURLE_OK && status_ == 304 && headers_; }
  bool is_whole() const { return code_ == CURLE_OK && status_ == 200; }
  // True unless the server said that the file is gone or forbidden.
  bool is_unreachable() const { return code_ != CURLE_OK || is_transient(status_); }

  std::string problem() const {
    if (code_ == CURLE_OK) return fmt::format("the server answers {}", status_);
    return reason_[0] == '\0' ? curl_easy_strerror(code_) : without_secrets(reason_.data());
  }

  std::string header(const char* name) const { return response_header(curl_, name); }

  Receipt receipt() const {
    // A date tells no change within its second, so a version that young is fetched again.
    const std::string modified = header("Last-Modified");
    const bool is_final =
        curl_getdate(header("Date").c_str(), nullptr) > curl_getdate(modified.c_str(), nullptr) + 1;
    if (lowercase(header("Cache-Control")).find("no-store") != std::string::npos)
      return {file_name(), "", ""};
    return {file_name(), header("ETag"), is_final ? modified : ""};
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  // Returns whether another attempt may do better.
  bool attempt(const fs::path& file) {
    Transfer transfer{std::ofstream(file, std::ios::binary)};
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_XFERINFODATA, &transfer);
    code_ = curl_easy_perform(curl_.get());
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status_);
    if (has_status_line()) set_status_line("");
    transfer.file.close();
    if (!transfer.file) {
      fail(ExitCode::unexpected, "{}: cannot be written; free some space, or set TRAINHOST_CACHE",
           file.string());
    }
    if (transfer.expands_too_far()) {
      reject("{}: expands to over 200 times what was sent; fetch it yourself and give its path",
             public_url(url_));
    }
    return code_ == CURLE_OK ? is_transient(status_)
                             : code_ == CURLE_PARTIAL_FILE || code_ == CURLE_RECV_ERROR ||
                                   code_ == CURLE_GOT_NOTHING;
  }

  // The first that has a format's ending: the server's, the address's, or that of the redirects.
  std::string file_name() const {
    static const std::regex parameter(
        R"re(filename\*?\s*=\s*(?:"([^"]*)"|(?:[\w-]*'[\w-]*')?([^;\s]+)))re", std::regex::icase);
    const std::string disposition = header("Content-Disposition").substr(0, 1000);
    std::smatch found;
    std::regex_search(disposition, found, parameter);
    const char* last = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_EFFECTIVE_URL, &last);
    for (const std::string& name : {safe_file_name(found.str(1) + found.str(2)),
                                    file_name_of_url(url_), file_name_of_url(last)}) {
      if (is_archive(name) || format_of(name, Config()) != Format::unknown) return name;
    }
    return file_name_of_url(url_);
  }

  std::string url_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> reason_{};
  HttpClient curl_ = start_http_client();
  CURLcode code_ = CURLE_OK;
  long status_ = 0;
};

// Servers send sign-in pages and errors with a status of 200, and data under any type.
void reject_messages(const fs::path& file, const std::string& type, const std::string& shown) {
  static const std::regex markup(
      R"(^(\xEF\xBB\xBF)?\s*<(!|\?xml|html|head|body|meta|script|title|div|h1|p>))",
      std::regex::icase);
  std::string start(200, '\0');
  std::ifstream in(file, std::ios::binary);
  start.resize(in.read(start.data(), std::ssize(start)).gcount());
  if (std::regex_search(start, markup))
    reject("{}: is a web page; give the address of the file itself", shown);
  if (start.starts_with("{\"") ||
      (start.starts_with('{') && type.find("json") != std::string::npos))
    reject("{}: answers {} in place of data; try again, or check the address", shown, quote(start));
}

Receipt read_receipt(const fs::path& file) {
  std::ifstream in(file);
  const Json json = Json::parse(in, nullptr, false);
  const std::string name = text_in(field(json, "/name"));
  if (name.empty() || !is_present(file.parent_path() / name)) return {};
  return {name, text_in(field(json, "/etag")), text_in(field(json, "/modified"))};
}

}  // namespace

std::string file_name_of_url(const std::string& url) {
  return safe_file_name(public_url(url));
}

fs::path downloaded(const std::string& url, const std::string& key) {
  const std::string shown = public_url(url);
  const fs::path folder = cache_folder("downloads") / download_key(url);
  const fs::path receipt_file = folder / ".receipt.json";
  const Receipt earlier = read_receipt(receipt_file);
  if (lacks_secret(url)) {
    if (!earlier.name.empty()) return folder / earlier.name;
    reject(
        "{}: a run does not keep the password or the query of an address, and the cache has no "
        "copy; give the whole address with --set {}=",
        shown, key);
  }
  const CacheDraft draft(folder.parent_path(), folder.filename());
  Request request(url, earlier);
  request.fetch_into(draft.path());
  if (request.is_unchanged()) return folder / earlier.name;
  if (!request.is_whole()) {
    if (earlier.name.empty() || !request.is_unreachable()) {
      reject("{}: cannot be downloaded ({}); try again, or fetch it yourself and give its path",
             shown, request.problem());
    }
    logger().warn("{}: cannot be checked for changes ({}), so the earlier download is used", shown,
                  request.problem());
    return folder / earlier.name;
  }
  reject_messages(draft.path(), lowercase(request.header("Content-Type")), shown);
  const Receipt receipt = request.receipt();
  fs::path file = folder / receipt.name;
  draft.commit(file);
  const Json json{{"name", receipt.name}, {"etag", receipt.etag}, {"modified", receipt.modified}};
  const CacheDraft note(folder.parent_path(), "receipt");
  OutputFile(note.path()).append(json_text(json));
  note.commit(receipt_file);
  std::error_code gone;
  if (!earlier.name.empty() && earlier.name != receipt.name)
    fs::remove(folder / earlier.name, gone);
  logger().info("download {}: {}, kept as {}", shown, format_bytes(fs::file_size(file)),
                file.string());
  return file;
}

}  // namespace trainhost
