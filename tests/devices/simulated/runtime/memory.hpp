// The device's memory. Its addresses cannot be read, so a host that follows one crashes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace simulated {

// Where the bytes at a device's address are kept. Refuses a range that no allocation holds.
char* contents(const void* address, size_t bytes);
bool is_pinned(const void* address);
int64_t allocated_bytes();

}  // namespace simulated
