/* The example that has only the primitives, but saying that it runs every op. */
#include <dlfcn.h>
#include <trainhost/ops.h>
#include <trainhost/records.h>

static ThStatus supports(ThDevice* device, const ThProgram* program,
                         const ThCompileOptions* options, int32_t* supported, ThError* error) {
  (void)device;
  (void)options;
  (void)error;
  for (uint64_t i = 0; i < program->nodes.count; ++i) supported[i] = 1;
  return TH_OK;
}

static const void* get_extension(const char* name, uint32_t version) {
  static const ThOpCalls calls = {sizeof calls, supports};
  return strcmp(name, TH_OPS_EXTENSION) == 0 && version == TH_OPS_VERSION ? &calls : NULL;
}

const ThPlugin* trainhost_plugin_entry(uint32_t host_major, uint32_t host_minor) {
  static ThPlugin table;
  const ThPlugin* (*entry)(uint32_t, uint32_t) = NULL;
  *(void**)&entry = dlsym(dlopen(LOOPS_PLUGIN, RTLD_NOW), "trainhost_plugin_entry");
  table = *entry(host_major, host_minor);
  table.name = "boastful";
  table.get_extension = get_extension;
  return &table;
}
