/* An optional extension, from ThPlugin.get_extension, with which a plugin declares options of its
 * own. A config sets them under plugins.NAME, the host checks them as it does its own keys, and
 * `trainhost --backend NAME --help` shows them. The rules of plugin.h apply. */
#ifndef TRAINHOST_OPTIONS_H
#define TRAINHOST_OPTIONS_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_OPTIONS_EXTENSION "trainhost.options"
#define TH_OPTIONS_VERSION 1

/* Each type's value is in the field that is named here. */
enum {
  TH_OPTION_SWITCH = 0,  /* integer: 0 or 1 */
  TH_OPTION_INTEGER = 1, /* integer */
  TH_OPTION_REAL = 2,    /* real, and finite */
  TH_OPTION_TEXT = 3,    /* text */
  TH_OPTION_CHOICE = 4   /* text: one of the choices */
};

typedef struct ThOption {
  uint32_t struct_size;
  int32_t type;     /* TH_OPTION_* */
  const char* name; /* small letters, digits and underscores */
  const char* help; /* a sentence or two */
  int64_t default_integer;
  double default_real;
  const char* default_text;
  /* A number's range, with both ends. Where both are 0, it may be any. */
  double least;
  double most;
  const char* choices; /* names with spaces between */
} ThOption;

typedef struct ThOptionValue {
  uint32_t struct_size;
  const char* name;
  int64_t integer;
  double real;
  const char* text;
} ThOptionValue;

typedef struct ThOptionCalls {
  uint32_t struct_size;
  ThArray options; /* ThOption. Static, so the host reads them without opening the device */
  /* At most once, after open_device and before resolve_precision. `values` is of ThOptionValue,
   * each declared, and within its range or choices. An option that is not among them has its
   * default, as all have if this is never called. Values that do not go together fail with
   * TH_INVALID. */
  ThStatus (*set_options)(ThDevice* device, const ThArray* values, ThError* error);
} ThOptionCalls;

#ifdef __cplusplus
}
#endif

#endif
