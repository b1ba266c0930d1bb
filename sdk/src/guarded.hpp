#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/records.hpp>

#include <new>

namespace trainhost::sdk {

// Runs `body`, and turns whatever it throws into a status and a message.
template <class Body>
ThStatus guarded(ThError* error, const Body& body) noexcept {
  const auto fail = [error](ThStatus status, const char* message) {
    ThError report{};
    set_field(report.message, message);
    if (error != nullptr) write_record(report, error);
    return status;
  };
  try {
    body();
    return TH_OK;
  } catch (const Error& failure) {
    return fail(failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return fail(TH_OUT_OF_MEMORY, "an allocation failed");
  } catch (const std::exception& failure) {
    return fail(TH_INTERNAL, failure.what());
  } catch (...) {
    return fail(TH_INTERNAL, "an exception of unknown type");
  }
}

}  // namespace trainhost::sdk
