// Checks the native and the fused backends against the trials on stdin, which the parity test
// saves. With an argument, it checks only one in so many.
#include <iostream>

#include "native/kernels/layout.hpp"
#include "plugins/cuda/fused_trial.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception fails the check, as it should
int main(int argc, char** argv) {
  const int every = argc > 1 ? std::stoi(argv[1]) : 1;
  std::ios::sync_with_stdio(false);
  int count = 0;
  int fused = 0;
  int failed = 0;
  for (int index = 0; std::cin.peek() != EOF; ++index) {
    const trainhost::testing::Trial trial = trainhost::testing::read_trial(std::cin);
    if (index % every != 0) continue;
    ++count;
    std::vector<std::string> faults = check_native(trial);
    if (const auto more = check_fused(trial)) {
      ++fused;
      faults.insert(faults.end(), more->begin(), more->end());
    }
    if (faults.empty()) continue;
    ++failed;
    std::cout << trial.description << "\n  " << faults.front() << "\n";
  }
  std::cout << failed << " of " << count << " trials failed, on";
  for (const std::string& name : trainhost::cpu::kernels::instruction_sets())
    std::cout << " " << name;
  std::cout << "; " << fused << " ran fused too\n";
  return fused > 0 && failed == 0 ? 0 : 1;
}
