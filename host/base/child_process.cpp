#include "base/child_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/readable_pipe.hpp>
#include <boost/asio/writable_pipe.hpp>
#include <boost/asio/write.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/start_dir.hpp>
#include <boost/process/v2/stdio.hpp>
#include <csignal>

#include "base/clock.hpp"

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace trainhost {
namespace {

namespace asio = boost::asio;
namespace process = boost::process::v2;
using boost::system::error_code;

struct OwnGroup {
  // Between fork and exec.
  static error_code on_exec_setup(process::posix::default_launcher& /*launcher*/,
                                  const process::filesystem::path& /*program*/,
                                  const char* const*& /*arguments*/) {
    setpgid(0, 0);
    std::signal(SIGPIPE, SIG_DFL);
    std::signal(SIGXFSZ, SIG_DFL);
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGTERM);
#endif
    return {};
  }
};

class PipeReader {
 public:
  PipeReader(asio::io_context& context, std::string& text) : pipe(context), text_(text) {}

  void read_on() {
    pipe.async_read_some(asio::buffer(chunk_), [this](const error_code& error, size_t size) {
      constexpr size_t kKept = 1U << 20U;
      text_.append(chunk_.data(), size);
      if (text_.size() > kKept) text_.erase(0, text_.size() - kKept);
      if (!error) read_on();
    });
  }

  asio::readable_pipe pipe;

 private:
  std::string& text_;
  std::array<char, 1U << 16U> chunk_{};
};

}  // namespace

ChildResult run_child(const Child& child) {
  ChildResult result;
  asio::io_context context;
  asio::writable_pipe input(context);
  PipeReader output(context, result.output);
  PipeReader errors(context, result.errors);
  // Its destructor kills and reaps a child that is still running.
  process::process running(
      context, child.program.string(), child.arguments,
      child.shares_output ? process::process_stdio{input, stdout, stderr}
                          : process::process_stdio{input, output.pipe, errors.pipe},
      process::process_start_dir(child.folder.empty() ? "." : child.folder.string()), OwnGroup{});
  asio::async_write(input, asio::buffer(child.input),
                    [&](const error_code& /*unread*/, size_t /*size*/) { input.close(); });
  if (!child.shares_output) {
    output.read_on();
    errors.read_on();
  }
  bool has_ended = false;
  running.async_wait([&](const error_code& /*error*/, int /*code*/) { has_ended = true; });

  Clock::time_point start = Clock::now();
  const auto pass_lines = [&] {
    for (size_t end = 0; child.on_line && (end = result.output.find('\n')) != std::string::npos;) {
      child.on_line(std::string_view(result.output).substr(0, end));
      result.output.erase(0, end + 1);
      start = Clock::now();
    }
  };
  for (int sent = 0; !has_ended; context.run_one_for(std::chrono::milliseconds(20))) {
    pass_lines();
    if (sent == 0 && child.signal) {
      sent = child.signal();
      if (sent != 0) kill(-running.id(), sent);
    }
    if (child.timeout > 0 && seconds_since(start) > child.timeout) {
      kill(-running.id(), SIGKILL);
      result.timed_out = true;
      return result;
    }
  }
  // What is left in the pipes, which something in the background may hold open for ever.
  context.run_for(std::chrono::milliseconds(100));
  pass_lines();
  const int status = running.native_exit_code();
  result.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

int set_output_aside() {
  const int output = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return output;
}

}  // namespace trainhost
