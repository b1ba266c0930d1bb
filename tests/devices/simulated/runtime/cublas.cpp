#include "library.hpp"

using namespace simulated;

namespace {

constexpr int kNotInitialized = 1;
constexpr int kExecutionFailed = 13;

// As cublasLtMatmulHeuristicResult_t.
struct Heuristic {
  char algorithm[64];  // NOLINT(modernize-avoid-c-arrays)
  size_t workspace_bytes;
  int status;
};

}  // namespace

extern "C" {

int cublasCreate_v2(Handle** handle) {
  return create_handle(__func__, handle) ? 0 : kNotInitialized;
}

int cublasSetStream_v2(Handle* handle, cudaStream_t stream) {
  handle->stream = stream;
  return 0;
}

int cublasGetMathMode(Handle* /*handle*/, int* mode) {
  return *mode = 0;
}

int cublasGetPointerMode_v2(Handle* /*handle*/, int* mode) {
  return *mode = 0;
}

int cublasLtMatmulAlgoGetHeuristic(Unread, Unread, Unread, Unread, Unread, Unread, Unread,
                                   int /*wanted*/, Heuristic* found, int* count) {
  *found = {};
  *count = 1;
  return 0;
}

int cublasLtMatmul(Unread, Unread, Unread, Unread, Unread, Unread, Unread, Unread, Unread, Unread,
                   Unread, Unread, Unread, Unread, Unread, cudaStream_t stream) {
  return launch_for(__func__, stream) == cudaSuccess ? 0 : kExecutionFailed;
}
}

IGNORED(cublasDestroy_v2)
IGNORED(cublasSetMathMode)
IGNORED(cublasSetPointerMode_v2)
IGNORED(cublasSetWorkspace_v2)
LAUNCHES(cublasDotEx, kExecutionFailed)
LAUNCHES(cublasGemmEx, kExecutionFailed)
LAUNCHES(cublasGemmStridedBatchedEx, kExecutionFailed)
LAUNCHES(cublasSdot_v2, kExecutionFailed)
LAUNCHES(cublasSgemm_v2, kExecutionFailed)
LAUNCHES(cublasSgemmEx, kExecutionFailed)
LAUNCHES(cublasSgemmStridedBatched, kExecutionFailed)
LAUNCHES(cublasSgemv_v2, kExecutionFailed)

CREATES_DESCRIPTOR(cublasLtMatmulDescCreate)
CREATES_DESCRIPTOR(cublasLtMatmulPreferenceCreate)
CREATES_DESCRIPTOR(cublasLtMatrixLayoutCreate)
IGNORED(cublasLtMatmulDescDestroy)
IGNORED(cublasLtMatmulDescSetAttribute)
IGNORED(cublasLtMatmulPreferenceDestroy)
IGNORED(cublasLtMatmulPreferenceSetAttribute)
IGNORED(cublasLtMatrixLayoutDestroy)
IGNORED(cublasLtMatrixLayoutSetAttribute)
