#include "base/log.hpp"

#include <spdlog/sinks/base_sink-inl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <fstream>
#include <mutex>
#include <ranges>
#include <utility>

#include "base/failure.hpp"

namespace trainhost {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
constexpr const char* kClearLineAbove = "\x1b[A\x1b[K";
constexpr size_t kMostWarnings = 1000;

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

struct ScopeState {
  LogListener listener;
  spdlog::level::level_enum least_shown = spdlog::level::info;
  bool hides_status = false;
  bool is_held_back = false;
  std::string backlog{};  // the lines that the file has yet to get
  std::vector<std::string> warnings{};
  std::ofstream file{};
};

// The mutex is recursive, since a listener may call into the library.
class Sink final : public spdlog::sinks::base_sink<std::recursive_mutex> {
 public:
  template <class Change>
  auto with_scope(const Change& change) {
    const std::scoped_lock lock(mutex_);
    return change(scopes_.back());
  }

  void push(LogListener listener) {
    const std::scoped_lock lock(mutex_);
    const ScopeState& outer = scopes_.back();
    if (!listener) listener = outer.listener;
    scopes_.push_back({std::move(listener), outer.least_shown, outer.hides_status});
  }

  void pop() {
    const std::scoped_lock lock(mutex_);
    scopes_.pop_back();
  }

  void set_status(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    winsize window{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    const std::string clearing = clear_status();
    status_.clear();
    for (const auto line : std::views::split(text, '\n')) {
      if (!status_.empty()) status_ += "\n";
      status_ += std::string(line.begin(), line.end())
                     .substr(0, window.ws_col > 0 ? window.ws_col - 1 : 79);
    }
    put(stdout, clearing + status_);
  }

  void write_to_file(spdlog::details::log_msg message, const std::string& text) {
    const std::scoped_lock lock(mutex_);
    if (scopes_.size() == 1) return;
    message.payload = text;
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    ScopeState& scope = scopes_.back();
    scope.backlog.append(line.data(), line.size());
    if (scope.file.is_open()) scope.file << std::exchange(scope.backlog, "") << std::flush;
  }

 private:
  std::string clear_status() const {
    std::string steps = kClearLine;
    for (int64_t line = std::ranges::count(status_, '\n'); line > 0; --line)
      steps += kClearLineAbove;
    return steps;
  }

  void print(spdlog::level::level_enum level, const std::string& text) const {
    if (!status_.empty()) put(stdout, clear_status());
    if (level <= spdlog::level::info) put(stdout, text + "\n");
    if (level == spdlog::level::warn) put(stderr, "warning: " + text + "\n");
    if (level >= spdlog::level::err) put(stderr, "error: " + text + "\n");
    if (!status_.empty()) put(stdout, status_);
  }

  void sink_it_(const spdlog::details::log_msg& message) override {
    ScopeState& scope = scopes_.back();
    const std::string text = printable({message.payload.data(), message.payload.size()});
    if (message.level == spdlog::level::warn && scope.warnings.size() < kMostWarnings)
      scope.warnings.push_back(text);
    if (scope.is_held_back && message.level < spdlog::level::err) return;
    write_to_file(message, text);
    if (message.level < scope.least_shown) return;
    scope.listener ? scope.listener(message.level, text) : print(message.level, text);
  }
  void flush_() override {}

  std::string status_;
  std::deque<ScopeState> scopes_{1};
};

const std::shared_ptr<Sink>& sink() {
  static const auto instance = std::make_shared<Sink>();
  return instance;
}

}  // namespace

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("trainhost", sink());
    made.set_pattern("%Y-%m-%d %H:%M:%S.%e %-7l %v");
    made.set_level(spdlog::level::debug);
    return made;
  }();
  return instance;
}

LogScope::LogScope(LogListener listener) {
  sink()->push(std::move(listener));
}

LogScope::~LogScope() {
  sink()->pop();
}

void LogScope::rethrow_logged(const std::exception& error) {
  const Failure failure = as_failure(error);
  sink()->write_to_file({logger().name(), spdlog::level::err, ""}, printable(failure.what()));
  throw Failure(failure);
}

std::vector<std::string> quietly(const std::function<void()>& body) {
  const LogScope silent([](spdlog::level::level_enum /*level*/, const std::string& /*text*/) {});
  body();
  return take_warnings();
}

void set_verbosity(std::string_view verbosity) {
  sink()->with_scope([&](ScopeState& scope) {
    scope.least_shown = spdlog::level::info;
    if (verbosity == "quiet") scope.least_shown = spdlog::level::warn;
    if (verbosity == "debug") scope.least_shown = spdlog::level::debug;
  });
}

void log_to_file(const std::filesystem::path& path) {
  sink()->with_scope([&](ScopeState& scope) {
    scope.file.open(path, std::ios::app);
    scope.file << std::exchange(scope.backlog, "") << std::flush;
  });
}

void hold_back_log() {
  sink()->with_scope([](ScopeState& scope) { scope.is_held_back = true; });
}

std::vector<std::string> take_warnings() {
  return sink()->with_scope([](ScopeState& scope) { return std::exchange(scope.warnings, {}); });
}

void hide_status_line() {
  sink()->with_scope([](ScopeState& scope) { scope.hides_status = true; });
}

bool has_status_line() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (terminal == nullptr || std::string(terminal) != "dumb") &&
         sink()->with_scope([](const ScopeState& scope) {
           return !scope.hides_status && !scope.listener &&
                  scope.least_shown <= spdlog::level::info;
         });
}

void set_status_line(const std::string& text) {
  sink()->set_status(text);
}

}  // namespace trainhost
