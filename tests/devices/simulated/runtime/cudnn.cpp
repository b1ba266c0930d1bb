// cuDNN's convolutions and batch norms. Each has one engine, which needs no workspace.
#include "library.hpp"

using namespace simulated;

namespace {

constexpr int kNotInitialized = 1001;

// These are values of cudnnBackendAttributeName_t and cudnnBackendAttributeType_t.
constexpr int kHeuristicsResults = 202;
constexpr int kConfigurationsEngine = 300;
constexpr int kInt64 = 3;

}  // namespace

extern "C" {

int cudnnCreate(Handle** handle) {
  return create_handle(__func__, handle) ? 0 : kNotInitialized;
}

int cudnnSetStream(Handle* handle, cudaStream_t stream) {
  handle->stream = stream;
  return 0;
}

int cudnnGetStream(const Handle* handle, cudaStream_t* stream) {
  *stream = handle->stream;
  return 0;
}

int cudnnBackendCreateDescriptor(int /*type*/, void** descriptor) {
  *descriptor = new_handle();
  return 0;
}

// Every number is 0, and every list is empty but for those that lead to the engine.
int cudnnBackendGetAttribute(Unread, int name, int type, int64_t wanted, int64_t* count,
                             void* values) {
  const bool has_one =
      type == kInt64 || name == kHeuristicsResults || name == kConfigurationsEngine;
  if (count != nullptr) *count = has_one ? 1 : 0;
  if (type == kInt64 && wanted > 0) *static_cast<int64_t*>(values) = 0;
  return 0;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Unread, Unread, Unread, Unread, Unread,
                                                             Unread, Unread, Unread,
                                                             size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(Unread, Unread, Unread, Unread, Unread,
                                                      Unread, Unread, Unread, Unread, Unread,
                                                      size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Unread, Unread, Unread, Unread, Unread,
                                                         size_t* bytes) {
  *bytes = 0;
  return 0;
}
}

IGNORED(cudnnBackendDestroyDescriptor)
IGNORED(cudnnBackendFinalize)
IGNORED(cudnnBackendSetAttribute)
LAUNCHES(cudnnBackendExecute, kCudnnExecutionFailed)
LAUNCHES(cudnnBatchNormalizationBackwardEx, kCudnnExecutionFailed)
LAUNCHES(cudnnBatchNormalizationForwardInference, kCudnnExecutionFailed)
LAUNCHES(cudnnBatchNormalizationForwardTrainingEx, kCudnnExecutionFailed)
