/* The command line defines FLASH_BYTES and RAM_BYTES. The program's own code lies apart, since the
   budget is the export's. */
MEMORY {
  own (rx) : ORIGIN = 0, LENGTH = 1K
  flash (rx) : ORIGIN = 1K, LENGTH = FLASH_BYTES
  ram (rw) : ORIGIN = 0x20000000, LENGTH = RAM_BYTES
}
ENTRY(reset)
SECTIONS {
  .own : { KEEP(*(.vectors)) bare_firmware.o(.text* .rodata*) } > own
  .text : { *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > ram AT > flash
  .bss (NOLOAD) : { *(.bss*) *(COMMON) . = ALIGN(4); variables_end = .; } > ram
  data_source = LOADADDR(.data);
  stack_top = (ORIGIN(ram) + LENGTH(ram)) & ~7;
}
