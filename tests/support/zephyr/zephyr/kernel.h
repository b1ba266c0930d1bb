/* What an exported sample uses of Zephyr's kernel. Its first sleep ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define ARG_UNUSED(name) (void)(name)
#define printk printf
#define k_msleep(time) exit(0)
