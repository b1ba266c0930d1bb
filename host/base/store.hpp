// An array for what grows with the data. A small one is on the heap. A large one is a mapped file
// without a name in the cache folder, which the system pages in and out, and frees however the
// process ends.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

namespace trainhost {

// From this size on, a store is a file: TRAINHOST_MAP_FROM, or 256 MiB.
size_t least_mapped_bytes();

// A store's bytes.
class Block {
 public:
  Block() = default;
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block other) noexcept {
    swap(other);
    return *this;
  }
  ~Block();

  // Maps a file for reading only.
  static Block map(const std::filesystem::path& file);
  // What another process of this machine has shared; empty if it is out of reach.
  static std::optional<Block> adopt(const std::string& handle);

  // The first `used` bytes, for reading while this block lives.
  Block borrowed(size_t used) const;

  void* data() const { return data_; }
  size_t size() const { return size_; }
  bool is_file() const { return file_ >= 0; }

  // Each keeps the first `used` bytes.
  void grow(size_t size, size_t used);
  // Prepares the block for reads in any order. A file stops counting as resident until it is read.
  void finish_writing(size_t used);
  // Valid while this lives and does not grow. Empty on a system that cannot do it.
  std::string share(size_t used);

 private:
  void swap(Block& other) noexcept;
  void move_to(int file, size_t size, size_t used);
  void remap(size_t size, bool is_writable);

  void* data_ = nullptr;
  size_t size_ = 0;
  int file_ = -1;
  bool is_borrowed_ = false;
};

template <class Element>
class Store {
  static_assert(std::is_trivially_copyable_v<Element>);

 public:
  using value_type = Element;
  using const_iterator = const Element*;

  Store() = default;
  explicit Store(size_t count) { resize(count); }
  explicit Store(std::span<const Element> elements) { append(elements); }
  explicit Store(Block block) : block_(std::move(block)), size_(capacity()) {}
  Store(const Store& other) { append(other); }
  Store(Store&& other) noexcept
      : block_(std::move(other.block_)), size_(std::exchange(other.size_, 0)) {}
  Store& operator=(Store other) noexcept {
    block_ = std::move(other.block_);
    size_ = other.size_;
    return *this;
  }
  ~Store() = default;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool is_file() const { return block_.is_file(); }
  Element* data() { return static_cast<Element*>(block_.data()); }
  const Element* data() const { return static_cast<const Element*>(block_.data()); }
  Element* begin() { return data(); }
  Element* end() { return data() + size_; }
  const Element* begin() const { return data(); }
  const Element* end() const { return data() + size_; }
  Element& operator[](size_t index) { return std::span(data(), size_)[index]; }
  const Element& operator[](size_t index) const { return std::span(data(), size_)[index]; }

  void reserve(size_t count) {
    if (count <= capacity()) return;
    // A file grows in place, and what it reserves is taken from the disk.
    const size_t usual = capacity() + (capacity() / (is_file() ? 8 : 2));
    block_.grow(std::max(count, usual) * sizeof(Element), bytes());
  }
  // New elements are zeros.
  void resize(size_t count) {
    reserve(count);
    if (count > size_) std::fill_n(end(), count - size_, Element());
    size_ = count;
  }
  void push_back(Element element) {
    reserve(size_ + 1);
    data()[size_++] = element;
  }
  // `elements` must not lie within this store.
  void append(std::span<const Element> elements) {
    reserve(size_ + elements.size());
    std::ranges::copy(elements, end());
    size_ += elements.size();
  }

  void finish_writing() { block_.finish_writing(bytes()); }
  // Its elements without a copy, for reading while this store lives.
  Store borrowed() const { return Store(block_.borrowed(bytes())); }
  std::string share() { return block_.share(bytes()); }

 private:
  size_t capacity() const { return block_.size() / sizeof(Element); }
  size_t bytes() const { return size_ * sizeof(Element); }

  Block block_;
  size_t size_ = 0;
};

// As read_bytes and read_text_file, but a large file is not held in memory.
Store<char> store_bytes(const std::filesystem::path& file);
Store<char> store_text_file(const std::filesystem::path& file, const std::string& name,
                            const std::string& encoding);

inline std::string_view view_of(const Store<char>& bytes) {
  return {bytes.data(), bytes.size()};
}

}  // namespace trainhost
