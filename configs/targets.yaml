# The devices of common.target_device, as TI's Tiny ML ModelZoo 1.4 describes them: by its device
# records where it has one, and else by its manual. A size that it does not give is left out, and is
# not checked. Without a clock, the core's usual one counts. Parts of one family differ, so
# common.target_flash, target_ram and target_clock override these.
F280013: {cpu: c28x, flash: 256KiB}
F280015: {cpu: c28x, clock: 120MHz, flash: 384KiB}
F28002x: {cpu: c28x, clock: 100MHz, flash: 256KiB}
F28003: {cpu: c28x, flash: 384KiB}
F28004: {cpu: c28x, flash: 384KiB}
F2807x: {cpu: c28x, clock: 120MHz, flash: 512KiB}
F2837: {cpu: c28x, clock: 200MHz, flash: 1024KiB, ram: 200KiB}
F2837xS: {cpu: c28x, clock: 200MHz, flash: 1024KiB}
F2838x: {cpu: c28x, clock: 200MHz, flash: 1024KiB}
F28E12: {cpu: c28x, clock: 160MHz, flash: 64KiB}
F28P55: {cpu: c28x, clock: 150MHz, flash: 1088KiB, ram: 133KiB}
F28P551x: {cpu: c28x, clock: 150MHz, flash: 1088KiB}
F28P65: {cpu: c28x, flash: 1280KiB, ram: 128KiB}
F29H85: {cpu: c29x, clock: 200MHz, flash: 4352KiB, ram: 452KiB}
F29P32: {cpu: c29x}
F29P58: {cpu: c29x}
MSPM0G3507: {cpu: cortex-m0plus, clock: 80MHz, flash: 128KiB, ram: 32KiB}
MSPM0G3519: {cpu: cortex-m0plus, clock: 80MHz, flash: 512KiB, ram: 128KiB}
MSPM0G5187: {cpu: cortex-m0plus, clock: 80MHz, flash: 128KiB, ram: 32KiB}
MSPM33C32: {cpu: cortex-m33, clock: 160MHz, flash: 1024KiB, ram: 256KiB}
MSPM33C34: {cpu: cortex-m33, clock: 160MHz, flash: 1024KiB, ram: 256KiB}
AM13E2: {cpu: cortex-m33, clock: 160MHz, flash: 512KiB, ram: 128KiB}
AM261: {cpu: cortex-r5, clock: 400MHz}
AM263: {cpu: cortex-r5, clock: 400MHz, flash: 2048KiB, ram: 512KiB}
AM263P: {cpu: cortex-r5, clock: 400MHz}
CC1312: {cpu: cortex-m4, clock: 48MHz, flash: 352KiB}
CC1314: {cpu: cortex-m33}
CC1352: {cpu: cortex-m4, clock: 48MHz, flash: 352KiB, ram: 80KiB}
CC1354: {cpu: cortex-m33, flash: 1024KiB, ram: 256KiB}
CC2745: {cpu: cortex-m33, clock: 96MHz, flash: 1024KiB}
CC2755: {cpu: cortex-m33, clock: 96MHz, flash: 1024KiB, ram: 256KiB}
CC35X1: {cpu: cortex-m33, flash: 512KiB, ram: 128KiB}
