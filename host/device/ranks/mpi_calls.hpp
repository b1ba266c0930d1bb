// What the host needs of MPI. It is in a module that is loaded only for several ranks, so that the
// host neither needs MPI nor pays for its start.
#pragma once

#include <cstddef>

namespace trainhost {

// Each is a collective over all the ranks, and returns null or else MPI's words for the failure.
struct MpiCalls {
  const char* (*start)(int* rank, int* count);
  const char* (*finish)();
  const char* (*sum_floats)(float* values, size_t count);
  const char* (*sum_doubles)(double* values, size_t count);
  // Sends rank 0's bytes to all.
  const char* (*broadcast)(char* bytes, size_t size);
  // Rank r's part is at r times `size`, before and after.
  const char* (*gather)(char* parts, size_t size);
  // No collective: the path of the MPI library itself.
  const char* (*library)();
};

extern "C" __attribute__((visibility("default"))) const MpiCalls* trainhost_mpi_calls();

}  // namespace trainhost
