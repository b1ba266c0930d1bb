#include "device/ranks/launch.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/child_process.hpp"
#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/interrupt.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTerminalMark = "TRAINHOST_RANKS_HAVE_TERMINAL";

// The library's own, since another MPI's launcher would start ranks that never meet.
fs::path find_mpirun() {
  std::error_code absent;
  const fs::path library = fs::weakly_canonical(load_mpi().library(), absent);
  for (fs::path folder = library.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (fs::exists(folder / "bin/mpirun", absent)) return folder / "bin/mpirun";
  }
  fail(ExitCode::backend_unavailable,
       "training.num_gpus starts its ranks with mpirun, but there is none that belongs to {}; "
       "install it, or start them with srun",
       library.string());
}

// `srun --pty bash` gives that shell the variables of a step of many tasks, and what is typed into
// it inherits them. Such a command has a terminal and a process group of its own, while a true
// task, or a script that wraps it, stays in the task's group.
bool is_typed_into_srun_shell() {
  if (std::getenv("SLURM_PTY_PORT") == nullptr) return false;
  const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
  if (terminal < 0) return false;
  close(terminal);
  const char* task = std::getenv("SLURM_TASK_PID");
  return task == nullptr ||
         getpgid(static_cast<pid_t>(std::strtol(task, nullptr, 10))) != getpgrp();
}

}  // namespace

int64_t launched_ranks() {
  if (const char* count = std::getenv("OMPI_COMM_WORLD_SIZE"))
    return std::strtoll(count, nullptr, 10);
  if (is_typed_into_srun_shell()) return 0;
  // Slurm sets SLURM_NTASKS in a batch script too, but the step's count only under srun. A step of
  // one task may start ranks of its own.
  for (const char* name : {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* text = std::getenv(name);
    const int64_t count = text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
    if (count > 1) return count;
  }
  return 0;
}

bool launcher_has_terminal() {
  return std::getenv(kTerminalMark) != nullptr;
}

const MpiCalls& load_mpi() {
  if (!fs::exists(installed_library("libtrainhost_mpi.so"))) {
    fail(ExitCode::backend_unavailable,
         "several ranks need {}, which is built only where Open MPI is; install that and build "
         "again, or train in one process",
         installed_library("libtrainhost_mpi.so").string());
  }
  // Global, since Open MPI's components look for its symbols there.
  void* module = dlopen(installed_library("libtrainhost_mpi.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "trainhost_mpi_calls");
  if (entry == nullptr) {
    fail(ExitCode::backend_unavailable,
         "several ranks need Open MPI: {}; install it or add its lib folder to LD_LIBRARY_PATH, or "
         "train in one process",
         dlerror());
  }
  return *reinterpret_cast<decltype(&trainhost_mpi_calls)>(entry)();
}

ChildResult launch_ranks(int64_t count, const std::vector<std::string>& arguments,
                         bool shares_output, const std::function<void()>& poll) {
  // One machine needs no network, and probing for one takes a second. The user's own settings hold.
  setenv("OMPI_MCA_pml", "ob1", 0);
  setenv("OMPI_MCA_btl", "^tcp,ofi,uct,openib,usnic", 0);
  // Open MPI does not start without one, and a service or a container may have none.
  if (const passwd* user = getpwuid(geteuid())) setenv("HOME", user->pw_dir, 0);
  if (has_status_line()) setenv(kTerminalMark, "1", 1);
  Child child{.program = find_mpirun(), .shares_output = shares_output};
  // Unbound, or each of two ranks would get one core of any number.
  child.arguments = {"--bind-to", "none",
                     "--host",    fmt::format("localhost:{}", count),
                     "-n",        std::to_string(count)};
  if (geteuid() == 0) child.arguments.emplace_back("--allow-run-as-root");
  child.arguments.push_back(program_path().string());
  child.arguments.insert(child.arguments.end(), arguments.begin(), arguments.end());
  // mpirun passes this one on. After SIGINT or SIGTERM, it would kill the ranks within a second.
  child.signal = [&] {
    poll();
    return pending_interrupt() != 0 ? SIGUSR1 : 0;
  };
  ChildResult result = run_child(child);
  int& code = result.exit_code;
  if (code == 128 + SIGUSR1 && pending_interrupt() != 0) code = 128 + pending_interrupt();
  if (code > 128 && code != 128 + SIGINT && code != 128 + SIGTERM && code != 128 + SIGUSR1) {
    fail(ExitCode::unexpected,
         "a rank was ended by signal {}, and the others with it; go on from the last checkpoint "
         "with --resume",
         code - 128);
  }
  return result;
}

}  // namespace trainhost
