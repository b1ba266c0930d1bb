// A sum over the ranks of one machine through a mapped file, which stands in for NCCL.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <trainhost/ranks.h>
#include <unistd.h>
#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <thread>

namespace pretend {

class SharedSum {
 public:
  explicit SharedSum(const ThRanks& ranks) : rank_(ranks.rank), count_(ranks.count) {
    auto name = std::to_array("sumXXXXXX");
    int file = rank_ == 0 ? mkstemp(name.data()) : -1;
    const bool is_made = rank_ != 0 || ftruncate(file, sizeof(Board)) == 0;
    ranks.broadcast(ranks.context, name.data(), name.size());
    if (rank_ != 0) file = open(name.data(), O_RDWR);
    void* mapped = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (!is_made || mapped == MAP_FAILED || count_ > kMostRanks)
      throw trainhost::sdk::Error(TH_DEVICE_ERROR, "the ranks cannot share a file");
    close(file);
    board_ = static_cast<Board*>(mapped);
  }

  void operator()(std::span<float> values) {
    for (size_t first = 0; first < values.size(); first += kValues) {
      const std::span part = values.subspan(first, std::min(kValues, values.size() - first));
      std::ranges::copy(part, board_->values.at(rank_).begin());
      barrier();
      std::ranges::fill(part, 0.0F);
      for (int rank = 0; rank < count_; ++rank) {
        for (size_t i = 0; i < part.size(); ++i) part[i] += board_->values.at(rank)[i];
      }
      barrier();
    }
  }

 private:
  static constexpr int kMostRanks = 4;
  static constexpr size_t kValues = 4096;
  struct Board {
    std::atomic<int64_t> arrivals;
    std::array<std::array<float, kValues>, kMostRanks> values;
  };

  void barrier() {
    awaited_ += count_;
    ++board_->arrivals;
    while (board_->arrivals < awaited_) std::this_thread::yield();
  }

  int rank_;
  int count_;
  Board* board_ = nullptr;
  int64_t awaited_ = 0;
};

}  // namespace pretend
