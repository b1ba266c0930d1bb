#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "device/ranks/mpi_calls.hpp"

namespace trainhost {
namespace {

const char* words_for(int status) {
  static std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  if (status == MPI_SUCCESS) return nullptr;
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  return text.data();
}

// MPI counts in ints.
template <class Element, class Call>
const char* in_pieces(Element* elements, size_t count, const Call& call) {
  constexpr size_t kMost = size_t{1} << 28U;
  for (size_t first = 0; first < count; first += kMost) {
    const int status = call(elements + first, static_cast<int>(std::min(kMost, count - first)));
    if (status != MPI_SUCCESS) return words_for(status);
  }
  return nullptr;
}

template <class Number>
const char* sum(Number* values, size_t count) {
  return in_pieces(values, count, [](Number* piece, int size) {
    return MPI_Allreduce(MPI_IN_PLACE, piece, size,
                         sizeof(Number) == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM,
                         MPI_COMM_WORLD);
  });
}

const char* start(int* rank, int* count) {
  // A rank that waits must give way to one that loads data, or that has no core of its own.
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
  int provided = 0;
  int status = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  if (status == MPI_SUCCESS) status = MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (status == MPI_SUCCESS) status = MPI_Comm_rank(MPI_COMM_WORLD, rank);
  if (status == MPI_SUCCESS) status = MPI_Comm_size(MPI_COMM_WORLD, count);
  return words_for(status);
}

const char* finish() {
  return MPI_Finalize() == MPI_SUCCESS ? nullptr : "MPI_Finalize failed";
}

const char* broadcast(char* bytes, size_t size) {
  return in_pieces(bytes, size, [](char* piece, int count) {
    return MPI_Bcast(piece, count, MPI_BYTE, 0, MPI_COMM_WORLD);
  });
}

const char* gather(char* parts, size_t size) {
  if (size > INT_MAX) return "a rank's part is over 2 GB";
  return words_for(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, parts, static_cast<int>(size),
                                 MPI_BYTE, MPI_COMM_WORLD));
}

const char* library() {
  Dl_info place{};
  return dladdr(reinterpret_cast<void*>(&MPI_Init_thread), &place) != 0 ? place.dli_fname : "";
}

}  // namespace

const MpiCalls* trainhost_mpi_calls() {
  static constexpr MpiCalls kCalls{start,     finish, sum<float>, sum<double>,
                                   broadcast, gather, library};
  return &kCalls;
}

}  // namespace trainhost
