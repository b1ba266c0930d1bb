// Sums over the ranks' GPUs.
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <trainhost/sdk/error.hpp>

#include "device.hpp"

#ifdef TRAINHOST_HAS_NCCL
#include <nccl.h>

namespace trainhost::cuda {
namespace {

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw sdk::Error(TH_DEVICE_ERROR, std::string("NCCL: ") + ncclGetErrorString(result) +
                                        "; each rank needs a GPU of its own, and NCCL_DEBUG=WARN "
                                        "shows more");
}

}  // namespace

bool CudaDevice::join(const ThRanks& ranks) {
  ncclUniqueId id{};
  // The others wait for the broadcast, so rank 0 reports a failure only after it.
  const ncclResult_t drawn = ranks.rank == 0 ? ncclGetUniqueId(&id) : ncclSuccess;
  if (ranks.broadcast(ranks.context, &id, sizeof id) != TH_OK)
    throw sdk::Error(TH_DEVICE_ERROR, "the ranks cannot reach each other");
  check(drawn);
  const c10::cuda::CUDAGuard guard(index_);
  ncclComm_t opened = nullptr;
  check(ncclCommInitRank(&opened, ranks.count, id, ranks.rank));
  // The host waits for every sum, so nothing is cut short; ncclCommDestroy could wait for a peer
  // that has failed.
  const std::shared_ptr<ncclComm> communicator(opened, ncclCommAbort);
  sum_over_ranks_ = [communicator, index = index_](const at::Tensor& values) {
    check(ncclAllReduce(values.const_data_ptr(), values.mutable_data_ptr(), values.numel(),
                        values.scalar_type() == at::kDouble ? ncclFloat64 : ncclFloat32, ncclSum,
                        communicator.get(), c10::cuda::getCurrentCUDAStream(index).stream()));
  };
  facts_.has_ranks = true;
  return true;
}

}  // namespace trainhost::cuda

#else

bool trainhost::cuda::CudaDevice::join(const ThRanks& ranks) {
  if (ranks.rank == 0) {
    host().log(TH_LOG_WARNING,
               "this CUDA plugin was built without NCCL, so gradients are added up through the "
               "host's memory, which is slower");
  }
  return false;
}

#endif
