// The driver's calls that LibTorch, Triton and Inductor's packages make. The driver and the runtime
// number their errors and attributes alike, so most of these hand on to the runtime.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include "call.hpp"
#include "device.hpp"
#include "launch.hpp"

using namespace simulated;

namespace {

CUresult as_result(cudaError_t status) {
  return static_cast<CUresult>(status);
}

CUcontext the_context() {
  static auto* const context = static_cast<CUcontext>(new_handle());
  return context;
}

// LibTorch looks up many calls at once, and makes few of them.
CUresult not_simulated() {
  return as_result(call("a driver's call", [] { throw Refusal{cudaErrorNotSupported}; }));
}

}  // namespace

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* status) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr) *function = reinterpret_cast<void*>(not_simulated);
  if (status != nullptr) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPoint(name, function, flags, status);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_SUCCESS ? "no error" : "the simulated driver refused the call";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  *device = index;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return as_result(cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  int current = 0;
  const cudaError_t status = cudaGetDevice(&current);
  *flags = 0;
  *is_active = device == current ? 1 : 0;
  return as_result(status);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return cuCtxGetCurrent(context);
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = the_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return context == the_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER) return not_simulated();
  *static_cast<CUdeviceptr*>(value) = address;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) {
  return as_result(call(__func__, [&] { *module = static_cast<CUmodule>(new_handle()); }));
}

CUresult cuModuleLoad(CUmodule* module, const char* file) {
  return access(file, R_OK) == 0 ? cuModuleLoadData(module, nullptr) : CUDA_ERROR_FILE_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule /*module*/) {
  return as_result(call(__func__, [] { trace(); }));
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  *function = static_cast<CUfunction>(new_handle());
  name_kernel(*function, name);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction /*function*/) {
  const bool asks_threads = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  *value = asks_threads ? properties().maxThreadsPerBlock : 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return as_result(
      cudaFuncSetAttribute(function, static_cast<cudaFuncAttribute>(attribute), value));
}

CUresult cuFuncSetCacheConfig(CUfunction /*function*/, CUfunc_cache /*preference*/) {
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** /*extra*/) {
  return as_result(cudaLaunchKernel(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                                    arguments, shared_bytes, stream));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* given, CUfunction function, void** arguments,
                          void** extra) {
  return cuLaunchKernel(function, given->gridDimX, given->gridDimY, given->gridDimZ,
                        given->blockDimX, given->blockDimY, given->blockDimZ, given->sharedMemBytes,
                        given->hStream, arguments, extra);
}

// Triton's module needs these in order to load, and Inductor's kernels use none of them.
CUresult cuCtxGetLimit(size_t* /*value*/, CUlimit /*limit*/) {
  return not_simulated();
}

CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t /*value*/) {
  return not_simulated();
}
