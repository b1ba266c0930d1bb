#pragma once

namespace trainhost {

// From now on, SIGINT, SIGTERM or SIGUSR1 is only noted, and a SIGINT after that ends the process.
void catch_interrupts();

// The signal that was noted, or 0.
int pending_interrupt();
// Notes a signal as if it had come, or forgets the noted one where `signal` is 0.
void note_interrupt(int signal);

}  // namespace trainhost
