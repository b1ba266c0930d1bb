// NCCL, without the other ranks: a sum takes its place in the stream, and adds nothing.
#include <nccl.h>

#include "call.hpp"
#include "queue.hpp"

using namespace simulated;

namespace {

ncclResult_t as_nccl_result(cudaError_t status) {
  return status == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int /*count*/, ncclUniqueId /*id*/,
                              int rank) {
  int device = 0;
  cudaGetDevice(&device);
  return as_nccl_result(call(__func__, [&] {
    *communicator = static_cast<ncclComm_t>(new_handle());
    trace(field("rank", rank) + field("device", device));
  }));
}

ncclResult_t ncclAllReduce(const void* /*from*/, void* /*to*/, size_t /*count*/,
                           ncclDataType_t /*type*/, ncclRedOp_t /*op*/, ncclComm_t /*communicator*/,
                           cudaStream_t stream) {
  return as_nccl_result(call(__func__, [&] { submit(stream, {.kind = Work::Kind::sum}); }));
}

ncclResult_t ncclCommAbort(ncclComm_t /*communicator*/) {
  return as_nccl_result(ask(__func__, [] { trace(); }));
}
