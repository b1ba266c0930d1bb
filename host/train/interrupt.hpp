#pragma once

namespace trainhost {

// From now on, the first SIGINT or SIGTERM is only noted, and a second ends the process.
void catch_interrupts();

// The signal that was noted, or 0.
int pending_interrupt();

}  // namespace trainhost
