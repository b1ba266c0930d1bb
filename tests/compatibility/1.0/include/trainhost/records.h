/* The rules of plugin.h for structs, arrays and errors, as C functions. They are no part of the
 * ABI: a plugin compiles its own copy. */
#ifndef TRAINHOST_RECORDS_H
#define TRAINHOST_RECORDS_H

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <trainhost/plugin.h>

static inline size_t th_shared_size(const void* theirs, size_t our_size) {
  uint32_t size;
  memcpy(&size, theirs, sizeof size);
  return size < our_size ? size : our_size;
}

static inline void th_read(void* ours, size_t our_size, const void* theirs) {
  memset(ours, 0, our_size);
  if (theirs != NULL) memcpy(ours, theirs, th_shared_size(theirs, our_size));
}

static inline void th_write(void* theirs, const void* ours, size_t our_size) {
  const size_t skipped = sizeof(uint32_t);
  memcpy((char*)theirs + skipped, (const char*)ours + skipped,
         th_shared_size(theirs, our_size) - skipped);
}

/* Copies the other side's struct, of whatever size, to the variable `ours`. */
#define TH_READ(ours, theirs) th_read(&(ours), sizeof(ours), (theirs))
/* Likewise for one struct of a ThArray. */
#define TH_READ_AT(ours, array, index) \
  TH_READ(ours, (const char*)(array).data + ((size_t)(index) * (array).stride))
/* Copies as much of the variable `ours` as the other side's struct has room for. */
#define TH_WRITE(theirs, ours) th_write((theirs), &(ours), sizeof(ours))

static inline const char* th_text(const char* text) {
  return text == NULL ? "" : text;
}

/* Says why, as printf would, and returns `status`. */
__attribute__((format(printf, 3, 4))) static inline ThStatus th_fail(ThError* error,
                                                                     ThStatus status,
                                                                     const char* format, ...) {
  ThError ours;
  va_list arguments;
  memset(&ours, 0, sizeof ours);
  va_start(arguments, format);
  vsnprintf(ours.message, sizeof ours.message, format, arguments);
  va_end(arguments);
  TH_WRITE(error, ours);
  return status;
}

#endif
