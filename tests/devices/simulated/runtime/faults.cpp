// Faults put in on purpose, to show that each check can fail. This library is preloaded ahead of
// the stand-in, and drops, adds or changes calls as a faulty plugin would. SIMULATED_FAULT names
// one.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// The stand-in's own function of that name.
#define NEXT(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

bool has(std::string_view fault) {
  const char* chosen = std::getenv("SIMULATED_FAULT");
  return chosen != nullptr && fault == chosen;
}

// An event marks a result if a download came just before it, and otherwise a staging buffer.
bool last_copy_was_download = false;

std::map<cudaEvent_t, bool>& marks_result() {
  static auto* const events = new std::map<cudaEvent_t, bool>;
  return *events;
}

bool is_skipped(cudaEvent_t event) {
  return has(marks_result()[event] ? "no_wait_for_results" : "no_wait_for_staging");
}

}  // namespace

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  last_copy_was_download = kind == cudaMemcpyDeviceToHost;
  if (has("copy_past_the_end")) bytes += size_t{1} << 30;
  const cudaError_t status = NEXT(cudaMemcpyAsync)(to, from, bytes, kind, stream);
  if (has("wait_for_each_result") && last_copy_was_download) cudaStreamSynchronize(stream);
  return status;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  marks_result()[event] = last_copy_was_download;
  return NEXT(cudaEventRecord)(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return is_skipped(event) ? cudaSuccess : NEXT(cudaEventSynchronize)(event);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  if (has("no_wait_between_streams")) return cudaSuccess;
  return NEXT(cudaStreamWaitEvent)(stream, event, flags);
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned flags) {
  if (!has("pageable_staging")) return NEXT(cudaHostAlloc)(address, bytes, flags);
  *address = std::malloc(bytes);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return NEXT(cudaMalloc)(address, has("allocations_doubled") ? 2 * bytes : bytes);
}

cudaError_t cudaFree(void* address) {
  return has("cache_kept") ? cudaSuccess : NEXT(cudaFree)(address);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const cudaError_t status = NEXT(cudaMemGetInfo)(free, total);
  if (has("free_memory_overstated")) *free = size_t{1} << 40;
  return status;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  if (has("block_too_large")) block.x = 2048;
  if (has("shared_memory_not_asked_for")) shared_bytes = size_t{100} << 10;
  if (has("cooperative_grid_too_large"))
    return cudaLaunchCooperativeKernel(function, 1 << 16, block, arguments, shared_bytes, stream);
  if (has("wait_before_each_kernel")) cudaStreamSynchronize(stream);
  return NEXT(cudaLaunchKernel)(function, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  for (int left = has("launch_repeated") ? 16 : 1; left > 0; --left)
    status =
        NEXT(cudaLaunchCooperativeKernel)(function, grid, block, arguments, shared_bytes, stream);
  return status;
}

cudaError_t cudaSetDevice(int device) {
  return NEXT(cudaSetDevice)(has("always_the_first_gpu") ? 0 : device);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  void* memory = nullptr;
  cudaEvent_t earlier = nullptr;
  if (has("read_in_capture") || has("default_stream_in_capture")) cudaMalloc(&memory, 1);
  if (has("outer_event_in_capture")) {
    cudaEventCreate(&earlier);
    cudaEventRecord(earlier, stream);
  }
  if (has("default_stream_captured")) stream = nullptr;
  const cudaError_t status = NEXT(cudaStreamBeginCapture)(stream, mode);
  char value = 0;
  if (has("wait_in_capture")) cudaStreamSynchronize(stream);
  if (has("allocation_in_capture")) cudaMalloc(&memory, 1);
  if (has("read_in_capture")) cudaMemcpyAsync(&value, memory, 1, cudaMemcpyDeviceToHost, stream);
  if (has("default_stream_in_capture")) cudaMemsetAsync(memory, 0, 1, nullptr);
  if (has("outer_event_in_capture")) cudaStreamWaitEvent(stream, earlier, 0);
  return status;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  static int graphs = 0;
  if (++graphs > 1 && has("only_the_first_graph")) return cudaErrorNotSupported;
  return NEXT(cudaGraphInstantiateWithFlags)(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  static int replays = 0;
  if (++replays % 8 == 0 && has("replay_skipped")) return cudaSuccess;
  if (has("replay_before_upload")) {
    // The batch was copied on `stream`, which this one does not wait for.
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  }
  return NEXT(cudaGraphLaunch)(executable, stream);
}

// Whoever handles an error asks for its text, so this is where handling it can go wrong.
const char* cudaGetErrorString(cudaError_t error) {
  if (has("crash_on_error")) std::raise(SIGSEGV);
  if (has("success_on_error")) std::_Exit(0);
  if (has("hang_on_error")) pause();
  if (has("no_cause")) return "unknown error";
  if (has("checkpoint_cut_on_error")) {
    std::error_code absent;
    std::filesystem::resize_file(std::getenv("SIMULATED_FAULT_FILE"), 100, absent);
  }
  // The stand-in leaves this call to the real runtime, which the plugin has loaded by now.
  void* runtime = dlopen("libcudart.so.12", RTLD_LAZY | RTLD_NOLOAD);
  const char* text =
      reinterpret_cast<decltype(&cudaGetErrorString)>(dlsym(runtime, __func__))(error);
  if (!has("remedy_crowded_out")) return text;
  static const std::string endless = text + std::string(1 << 16, '.');
  return endless.c_str();
}
