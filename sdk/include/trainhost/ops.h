/* An optional extension, from ThPlugin.get_extension, by which a plugin says which layers it runs.
 * The host replaces each composite that it lacks by simpler ops, down to the primitives, which are
 * therefore enough for every model. docs/ops.md lists both. A plugin without this extension gets
 * programs as they were written, and no node without an input. The rules of plugin.h apply. */
#ifndef TRAINHOST_OPS_H
#define TRAINHOST_OPS_H

#include <trainhost/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_OPS_EXTENSION "trainhost.ops"
#define TH_OPS_VERSION 1

typedef struct ThOpCalls {
  uint32_t struct_size;
  /* `supported` has a 0 for each of the program's nodes. Sets it to 1 where compile, with the same
   * options, would run that node with its attributes and shapes. The options' precision may not be
   * known yet. The host asks again about what it has put in a node's place, and may call this
   * wherever it may call resolve_precision. */
  ThStatus (*supports)(ThDevice* device, const ThProgram* program, const ThCompileOptions* options,
                       int32_t* supported, ThError* error);
} ThOpCalls;

#ifdef __cplusplus
}
#endif

#endif
