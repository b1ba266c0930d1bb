// The device's memory. Its addresses cannot be read, so a host that follows one crashes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace simulated {

// A read of exactly what was uploaded gives that back, and any other read gives zeros. Old bytes
// would otherwise pass for the results of kernels, which write nothing.
void write_device(const void* address, std::string bytes);
void forget_device(const void* address, size_t bytes);
std::string read_device(const void* address, size_t bytes);

bool is_pinned(const void* address);
int64_t allocated_bytes();

}  // namespace simulated
