#include "run/log.hpp"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <mutex>

namespace trainhost {
namespace {

// Names of files and classes end up in messages, and must not steer the terminal.
std::string printable(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool control = (static_cast<unsigned char>(c) < 0x20 && c != '\n') || c == 0x7F;
    safe += control ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  }
  return safe;
}

void put(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

class Sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void open(const std::filesystem::path& path) {
    const std::scoped_lock lock(mutex_);
    file_.open(path, std::ios::app);
    file_ << std::exchange(backlog_, "") << std::flush;
  }

  void set_status(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    winsize window{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    status_ = text.substr(0, window.ws_col > 0 ? window.ws_col - 1 : 79);
    put(stdout, kClearLine + status_);
  }

  std::vector<std::string> take_warnings() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(warnings_, {});
  }

  std::atomic<spdlog::level::level_enum> least_shown = spdlog::level::info;
  std::atomic<bool> is_held_back = false;
  std::atomic<bool> hides_status = false;

 private:
  static constexpr const char* kClearLine = "\r\x1b[K";
  static constexpr size_t kMostWarnings = 1000;

  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string text = printable({message.payload.data(), message.payload.size()});
    if (message.level == spdlog::level::warn && warnings_.size() < kMostWarnings)
      warnings_.push_back(text);
    if (is_held_back && message.level < spdlog::level::err) return;
    if (!status_.empty()) put(stdout, kClearLine);
    if (message.level >= least_shown && message.level <= spdlog::level::info)
      put(stdout, text + "\n");
    if (message.level == spdlog::level::warn) put(stderr, "warning: " + text + "\n");
    if (message.level >= spdlog::level::err) put(stderr, "error: " + text + "\n");
    if (!status_.empty()) put(stdout, status_);

    spdlog::details::log_msg safe = message;
    safe.payload = text;
    spdlog::memory_buf_t line;
    formatter_->format(safe, line);
    backlog_.append(line.data(), line.size());
    if (file_.is_open()) file_ << std::exchange(backlog_, "") << std::flush;
  }

  void flush_() override {}

  std::string status_;
  std::string backlog_;
  std::vector<std::string> warnings_;
  std::ofstream file_;
};

const std::shared_ptr<Sink>& sink() {
  static const auto instance = std::make_shared<Sink>();
  return instance;
}

}  // namespace

void start_logging() {
  const auto logger = std::make_shared<spdlog::logger>("trainhost", sink());
  logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %-7l %v");
  logger->set_level(spdlog::level::debug);
  spdlog::set_default_logger(logger);
}

void set_verbosity(std::string_view verbosity) {
  sink()->least_shown = spdlog::level::info;
  if (verbosity == "quiet") sink()->least_shown = spdlog::level::warn;
  if (verbosity == "debug") sink()->least_shown = spdlog::level::debug;
}

void log_to_file(const std::filesystem::path& path) {
  sink()->open(path);
}

void hold_back_log() {
  sink()->is_held_back = true;
}

std::vector<std::string> take_warnings() {
  return sink()->take_warnings();
}

void hide_status_line() {
  sink()->hides_status = true;
}

bool has_status_line() {
  const char* terminal = std::getenv("TERM");
  return !sink()->hides_status && sink()->least_shown <= spdlog::level::info &&
         isatty(STDOUT_FILENO) != 0 && (terminal == nullptr || std::string(terminal) != "dumb");
}

void set_status_line(const std::string& text) {
  sink()->set_status(text);
}

}  // namespace trainhost
