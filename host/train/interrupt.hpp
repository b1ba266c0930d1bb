#pragma once

namespace trainhost {

// From now on, SIGINT, SIGTERM or SIGUSR1 is only noted, and a SIGINT after that ends the process.
void catch_interrupts();

// The signal that was noted, or 0.
int pending_interrupt();

}  // namespace trainhost
