#include "tensor_memory.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>

namespace trainhost::cpu {
namespace {

constexpr size_t kSmallestMapping = size_t{128} << 10U;
// How far live and spare blocks together may exceed the most that was ever live.
constexpr size_t kSlackBytes = size_t{32} << 20U;

// Each large tensor has its own mapping. A step asks for the same sizes again and again, so freed
// ones are kept for reuse, which spares the page faults, as long as that does not raise the peak.
class Mappings {
 public:
  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    void* block = nullptr;
    if (const auto spare = spare_.find(bytes); spare != spare_.end()) {
      block = spare->second;
      spare_.erase(spare);
    } else {
      block = map(bytes);
    }
    live_.emplace(block, bytes);
    live_bytes_ += bytes;
    most_live_bytes_ = std::max(most_live_bytes_, live_bytes_);
    return block;
  }

  // False if it is not one of these.
  bool give_back(void* block) {
    const std::scoped_lock lock(mutex_);
    const auto entry = live_.extract(block);
    if (entry.empty()) return false;
    live_bytes_ -= entry.mapped();
    spare_.emplace(entry.mapped(), block);
    return true;
  }

 private:
  void* map(size_t bytes) {
    while (!spare_.empty() && mapped_bytes_ + bytes > most_live_bytes_ + kSlackBytes) {
      auto victim = spare_.lower_bound(bytes);
      if (victim == spare_.end()) --victim;
      munmap(victim->second, victim->first);
      mapped_bytes_ -= victim->first;
      spare_.erase(victim);
    }
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(block, bytes, MADV_HUGEPAGE);  // advice only
#endif
    mapped_bytes_ += bytes;
    return block;
  }

  std::mutex mutex_;
  std::unordered_map<void*, size_t> live_;
  std::multimap<size_t, void*> spare_;
  size_t live_bytes_ = 0;
  size_t most_live_bytes_ = 0;
  size_t mapped_bytes_ = 0;
};

// Never destroyed: LibTorch frees tensors while the process exits.
Mappings& mappings() {
  static auto* const instance = new Mappings();
  return *instance;
}

void release(void* block) {
  if (!mappings().give_back(block)) c10::free_cpu(block);
}

class Allocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = bytes < kSmallestMapping ? c10::alloc_cpu(bytes) : mappings().take(bytes);
    return {block, block, release, c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void manage_tensor_memory() {
  static auto* const allocator = new Allocator();
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

}  // namespace trainhost::cpu
