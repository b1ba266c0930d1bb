// The rules of a stream's capture into a graph. One capture runs at a time.
#pragma once

#include "queue.hpp"

namespace simulated {

bool is_capturing(const Stream& stream);
// Makes another stream a part of the capture, as waiting for a captured event does.
void join_capture(const Stream& stream);
// Returns false if the stream is not being captured, so that the work is to run now.
bool add_to_capture(const Stream& stream, const Work& work);

// Spoils the capture, reports the current call, and refuses it.
[[noreturn]] void spoil_capture(cudaError_t status = cudaErrorStreamCaptureUnsupported);
// For the calls that allocate or wait, which a capture forbids unless their thread has relaxed it.
void forbid_in_capture();

}  // namespace simulated
