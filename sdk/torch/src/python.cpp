#include "python.hpp"

#include <c10/util/Exception.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/records.hpp>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

namespace trainhost::kit {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  return std::string(sdk::text_of(std::getenv(name)));
}

fs::path find_python() {
  if (std::string chosen = variable("TRAINHOST_PYTHON"); !chosen.empty()) return chosen;
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&c10::GetExceptionString), &library) != 0) {
    // conda has it in PREFIX/lib, and pip in PREFIX/lib/pythonX.Y/site-packages/torch/lib.
    const fs::path folder = fs::path(library.dli_fname).parent_path();
    for (const char* up : {"..", "../../../../.."}) {
      const fs::path python = (folder / up / "bin/python3").lexically_normal();
      if (access(python.c_str(), X_OK) == 0) return python;
    }
  }
  return "python3";
}

std::chrono::seconds time_limit() {
  const std::string given = variable("TRAINHOST_COMPILE_TIMEOUT");
  if (given.empty()) return std::chrono::minutes(15);
  if (given.size() > 8 || given.find_first_not_of("0123456789") != std::string::npos) {
    throw sdk::Error(TH_INVALID, "TRAINHOST_COMPILE_TIMEOUT must be a whole number of seconds");
  }
  return std::chrono::seconds(std::stoi(given));
}

// With Python's own folder first on the PATH, where its environment's compiler is.
std::vector<std::string> child_environment(const fs::path& python) {
  const std::string folder = python.has_parent_path() ? python.parent_path().string() + ":" : "";
  std::vector<std::string> entries{"PATH=" + folder + variable("PATH")};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("PATH=")) entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

// Not fork, which leaves a child of an OpenMP process to hang.
pid_t spawn(const fs::path& python, std::vector<std::string> words, const fs::path& log) {
  std::vector<std::string> environment = child_environment(python);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0644);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, python.c_str(), &actions, nullptr,
                                 pointers_to(words).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw sdk::Error(TH_UNSUPPORTED, "cannot run " + python.string() + " (" + std::strerror(error) +
                                         "); set TRAINHOST_PYTHON to a Python that has PyTorch");
  }
  return child;
}

// The exception that ended it, or else the last thing that it said.
std::string cause_in(const fs::path& log) {
  std::ifstream file(log);
  std::string last = "it said nothing";
  std::string exception;
  for (std::string line; std::getline(file, line);) {
    if (line.empty()) continue;
    last = line;
    if (line[0] != ' ' && line.find("Error: ") != std::string::npos) exception = line;
  }
  return (exception.empty() ? last : exception).substr(0, 400);
}

}  // namespace

void run_python(const std::string& script, const std::vector<std::string>& arguments,
                const fs::path& log) {
  const fs::path python = find_python();
  const std::chrono::seconds limit = time_limit();
  // -c would import from the working directory, which is the user's and may hold anything.
  std::vector<std::string> words{python.string(), "-c", "import sys; sys.path.pop(0)\n" + script};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t child = spawn(python, words, log);

  const auto deadline = std::chrono::steady_clock::now() + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      throw sdk::Error(TH_INTERNAL, "compiling took more than " + std::to_string(limit.count()) +
                                        " s, the limit that TRAINHOST_COMPILE_TIMEOUT sets");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (status != 0) throw sdk::Error(TH_INTERNAL, cause_in(log) + " (see " + log.string() + ")");
}

}  // namespace trainhost::kit
