/* Starts a program on QEMU's MPS2 boards. A real board's SDK has its own start-up code. */
#include <stdint.h>

void _start(void);

static void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20; /* CPACR: switch the FPU on */
#endif
  _start();
}

/* The first stack pointer, and where to begin. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, reset};
