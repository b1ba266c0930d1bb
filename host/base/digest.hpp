#pragma once

#define XXH_STATIC_LINKING_ONLY  // for a state that is a value
#include <xxhash.h>

#include <span>
#include <string>
#include <string_view>

namespace trainhost {

// XXH3-128 of each part's length and bytes. Not Boost.Hash2's, which in 1.91 departs from it for
// some lengths of the parts. Stored files hold its results, so they can never change.
class Digest {
 public:
  Digest();
  Digest& add(std::string_view bytes);
  template <class Element>
  Digest& add_array(std::span<const Element> elements) {
    return add({reinterpret_cast<const char*>(elements.data()), elements.size_bytes()});
  }
  std::string hex() const;

 private:
  XXH3_state_t state_{};
};

}  // namespace trainhost
