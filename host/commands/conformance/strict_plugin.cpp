#include "commands/conformance/strict_plugin.hpp"

#include <deque>
#include <tuple>

#include "commands/conformance/violation.hpp"

namespace trainhost::conformance {
namespace {

// The ABI's functions have no argument that could carry this.
struct Current {
  Plugin plugin;
  std::optional<Sizes> sizes;
  Announce announce;
  std::deque<GuardedArguments>
      ended;  // kept for a while, or the next call's would take their addresses
} current;

constexpr size_t kKeptLoans = 256;

template <class... Arguments>
void call(const char* name, void (*function)(Arguments...), Arguments... arguments) {
  current.announce(name);
  function(arguments...);
}

template <class... Arguments>
ThStatus call(const char* name, ThStatus (*function)(Arguments...), Arguments... arguments) {
  current.announce(name);
  const std::tuple given{arguments...};
  ThStatus status = TH_OK;
  if (current.sizes) {
    const void* destination = nullptr;
    if constexpr (sizeof...(Arguments) == 4) {
      const bool fills =
          name == std::string_view("infer") || name == std::string_view("read_state");
      if constexpr (std::is_pointer_v<std::tuple_element_t<2, std::tuple<Arguments...>>>)
        destination = fills ? std::get<2>(given) : nullptr;
    }
    if (current.ended.size() == kKeptLoans) current.ended.pop_front();
    GuardedArguments& guarded = current.ended.emplace_back(*current.sizes, destination);
    status = function(guarded.guard(arguments)...);
    guarded.end(name);
  } else {
    status = function(arguments...);
  }
  if (status == TH_OK) return status;
  const std::string message(sdk::field_text(std::get<ThError*>(given)->message));
  require(status > TH_OK && status <= TH_INTERNAL, "{} returned {}, which is no status", name,
          status);
  require(!message.empty(), "{} failed ({}) and did not say why", name, status_name(status));
  throw Refusal(name, status, message);
}

}  // namespace

#define WRAP(part, function)                                            \
  if (plugin.part.function != nullptr)                                  \
  strict.part.function = [](auto... arguments) {                        \
    return call(#function, current.plugin.part.function, arguments...); \
  }

Plugin strict_plugin(const Plugin& plugin, std::optional<Sizes> sizes, const Announce& announce) {
  current = {plugin, sizes, announce, {}};
  Plugin strict = plugin;
  WRAP(table, open_device);
  WRAP(table, close_device);
  WRAP(table, resolve_precision);
  WRAP(table, preflight);
  WRAP(table, compile);
  WRAP(executable, destroy);
  WRAP(executable, forward_backward);
  WRAP(executable, apply_update);
  WRAP(executable, train_step);
  WRAP(executable, next_result);
  WRAP(executable, infer);
  WRAP(executable, read_state);
  WRAP(executable, write_state);
  WRAP(performance, configure);
  WRAP(performance, synchronize);
  WRAP(performance, memory_usage);
  WRAP(performance, begin_range);
  WRAP(performance, end_range);
  WRAP(ops, supports);
  WRAP(review, describe_layers);
  WRAP(profile, time_layers);
  return strict;
}

}  // namespace trainhost::conformance
