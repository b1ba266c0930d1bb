#pragma once

namespace trainhost::cpu {

// Gives LibTorch an allocator under which the process's peak is its tensors' peak. Under malloc,
// tensors of a few megabytes fragment the heap, and the peak is up to two thirds more than that.
void manage_tensor_memory();

}  // namespace trainhost::cpu
