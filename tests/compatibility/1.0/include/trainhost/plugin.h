/* The trainhost plugin ABI. This header is the specification, and docs/ops.md defines the ops.
 * trainhost/records.h follows the first rule for you, and `trainhost check-plugin` tests them all.
 *
 * Growth     Every Th struct but ThArray starts with its size in bytes and grows only at the end,
 *            past any padding. Read no further than struct_size, and take the fields beyond it as
 *            zero: zero always means the default. The caller sets struct_size on an output and
 *            zeroes the rest; the callee writes no further than that, and leaves struct_size alone.
 * Versions   A host loads any plugin with the same major version, older or newer. A field that a
 *            later minor version adds may be ignored without a wrong result.
 * Ownership  Arguments, and all that they point to, are borrowed for the length of the call.
 *            Whoever allocates frees.
 * Errors     No exception, abort or exit crosses. A call that fails returns a status other than
 *            TH_OK and says why in its ThError. After a failed training call, next_result or infer,
 *            that executable is only destroyed. Any other failure leaves everything as it was.
 * Trust      A plugin checks a device's index, a batch's size, and a state's name and shape. It may
 *            rely on the host for the rest of this specification.
 * Threads    The host makes one call at a time, from one thread. Host services may be called
 *            from any thread.
 * Text       UTF-8, ending in a zero byte. A null pointer is the empty text.
 * Tensors    DLTensors in host memory (kDLCPU), compact and row-major, in PyTorch's layouts. They
 *            start at `data`: byte_offset is 0, and strides may be null.
 * Order      trainhost_plugin_entry, open_device, configure, resolve_precision, preflight,
 *            compile, write_state for each variable, steps, destroy, close_device. The host may
 *            leave out any optional call, and may repeat all from resolve_precision on. A process
 *            has one device open at a time. The library is never unloaded.
 */
#ifndef TRAINHOST_PLUGIN_H
#define TRAINHOST_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TH_ABI_MAJOR 1
#define TH_ABI_MINOR 0

/* ---- Basics ---------------------------------------------------------------------------------- */

typedef int32_t ThStatus;
enum {
  TH_OK = 0,
  TH_UNSUPPORTED = 1, /* a valid request that this plugin lacks; the message names what */
  TH_INVALID = 2,     /* a request that breaks this specification */
  TH_OUT_OF_MEMORY = 3,
  TH_DEVICE_ERROR = 4,
  TH_INTERNAL = 5
};

/* Of the text fields within structs, with the zero byte. */
enum { TH_NAME_SIZE = 64, TH_TEXT_SIZE = 1024 };

typedef struct ThError {
  uint32_t struct_size;
  char message[TH_TEXT_SIZE];
} ThError;

/* Element i is at (const char*)data + i * stride. Numbers lie side by side, so for them `data` is a
 * plain C array. Structs do not: the other side's may be larger. */
typedef struct ThArray {
  const void* data;
  uint64_t count;
  uint64_t stride;
} ThArray;

/* ---- Host services --------------------------------------------------------------------------- */

enum { TH_LOG_INFO = 0, TH_LOG_DEBUG = 1, TH_LOG_WARNING = 2 };

/* All that a plugin gets from the host: it imports no symbol. Valid until close_device returns. */
typedef struct ThHost {
  uint32_t struct_size;
  void* context; /* the first argument of each service */
  void (*log)(void* context, int32_t level, const char* message);
  /* A figure for the run's summary. A later value replaces an earlier one of the same name. */
  void (*report_metric)(void* context, const char* name, double value);
} ThHost;

/* ---- The program ----------------------------------------------------------------------------- */

/* A tensor that flows through the graph. */
typedef struct ThValue {
  uint32_t struct_size;
  DLDataType dtype;
  const char* name;
  ThArray shape; /* int64_t: one sample's shape, without the batch dimension */
} ThValue;

enum { TH_VARIABLE_PARAMETER = 0, TH_VARIABLE_BUFFER = 1 };

/* A float32 tensor that lasts between steps. The optimizer updates parameters; ops update their
 * own buffers. */
typedef struct ThVariable {
  uint32_t struct_size;
  int32_t kind;     /* TH_VARIABLE_* */
  const char* name; /* as in a PyTorch state_dict: "1.weight" */
  ThArray shape;    /* int64_t */
  int32_t group;    /* index into ThStep.groups */
} ThVariable;

/* Exactly one of integers, reals and text is set. */
typedef struct ThAttribute {
  uint32_t struct_size;
  const char* name;
  ThArray integers; /* int64_t; a switch is 0 or 1 */
  ThArray reals;    /* double */
  const char* text;
} ThAttribute;

/* A layer, the loss or the optimizer. A plugin declines an op or an attribute that it does not
 * know. So that older plugins keep working, the host leaves out an attribute that was added after
 * its op while it has its default. */
typedef struct ThNode {
  uint32_t struct_size;
  const char* name; /* for messages */
  const char* op;
  ThArray inputs;     /* int32_t indices into ThProgram.values */
  ThArray outputs;    /* int32_t indices into ThProgram.values */
  ThArray variables;  /* int32_t indices into ThProgram.variables, in the op's order */
  ThArray attributes; /* ThAttribute */
} ThNode;

/* What to train: shapes and names, and no weights. In ABI 1.0, it has one input, one target and one
 * output, and each layer one output; a plugin that relies on that declines any other program. */
typedef struct ThProgram {
  uint32_t struct_size;
  int32_t group_count;     /* at least 1 */
  uint64_t seed;           /* for dropout: see trainhost/dropout.h */
  ThArray values;          /* ThValue */
  ThArray variables;       /* ThVariable */
  ThArray nodes;           /* ThNode, each after those that it reads from */
  ThArray inputs;          /* int32_t: the values that every batch supplies */
  ThArray targets;         /* int32_t: the values that only a training batch supplies */
  ThArray outputs;         /* int32_t: the values that infer returns */
  const ThNode* loss;      /* reads outputs and targets; gives one number a sample */
  const ThNode* optimizer; /* an op and its attributes */
} ThProgram;

/* ---- The device ------------------------------------------------------------------------------ */

typedef struct ThDevice ThDevice;

typedef struct ThDeviceInfo {
  uint32_t struct_size;
  int32_t device_count; /* open_device accepts the indices below this */
  /* 1: it computes on the host's own cores. The host then keeps its threads off them, and lets any
   * number of ranks share the device. */
  int32_t is_host_cpu;
  /* Matrix units, such as Tensor Cores, want each side of a product to be a multiple of this. */
  int32_t matrix_alignment_bytes;
  uint64_t memory_bytes; /* 0 if unknown */
  char description[TH_TEXT_SIZE];
  char precisions[TH_TEXT_SIZE];       /* names with spaces between, fp32 among them: "fp32 bf16" */
  char compile_backends[TH_TEXT_SIZE]; /* likewise, at least one: "eager native" */
} ThDeviceInfo;

/* ---- Hook 1: the precision policy ------------------------------------------------------------ */

typedef struct ThCompileOptions ThCompileOptions;

typedef struct ThPrecisionRequest {
  uint32_t struct_size;
  int32_t mixed;         /* 1: the best reduced precision, where `precision` names none */
  const char* precision; /* fp32, tf32, bf16, fp16 or fp8; empty leaves it to the plugin */
  const ThCompileOptions* compile; /* what compile will get, but for its precision */
} ThPrecisionRequest;

typedef struct ThPrecisionPolicy {
  uint32_t struct_size;
  int32_t loss_scaling;         /* 1: an overflow skips an update and is no divergence */
  char precision[TH_NAME_SIZE]; /* of forward and loss; variables and results stay float32 */
  char reason[TH_TEXT_SIZE];    /* set when this is less than was asked for; shown as a warning */
} ThPrecisionPolicy;

/* ---- Hooks 2 and 3: the memory pre-flight and compile ---------------------------------------- */

enum {
  TH_COMPILE_IF_FREE = 0, /* compile only where that costs no wait */
  TH_COMPILE_NEVER = 1,
  TH_COMPILE_BEST = 2
};

/* A plugin with several backends gives this name to the one that compiles nothing. */
#define TH_EAGER_BACKEND "eager"

struct ThCompileOptions {
  uint32_t struct_size;
  int32_t effort;      /* TH_COMPILE_*; decides where `backend` is empty */
  int64_t max_samples; /* no batch is larger, in training or inference */
  const char* backend; /* one that is not in ThDeviceInfo.compile_backends is declined */
  const char* mode;    /* reduce-overhead or max-autotune; empty is the default */
  const ThPrecisionPolicy* precision; /* what resolve_precision gave; null is fp32 */
  int64_t usual_samples;              /* the size of most training batches; default: max_samples */
  /* ThGroup: which groups most steps freeze, and whose statistics. Default: none. */
  ThArray usual_groups;
};

/* The predicted peak is the sum of the six parts. */
typedef struct ThMemoryEstimate {
  uint32_t struct_size;
  int32_t shares_host_memory; /* 1: what the host allocates from now on counts against the budget */
  uint64_t parameter_bytes;
  uint64_t gradient_bytes;
  uint64_t optimizer_bytes;
  uint64_t activation_bytes;
  uint64_t workspace_bytes;
  uint64_t resident_bytes;          /* in use already: the runtime and, on shared memory, data */
  uint64_t budget_bytes;            /* the most that the sum may be; 0 if unknown */
  char budget_source[TH_NAME_SIZE]; /* "available RAM" */
  char backend[TH_NAME_SIZE];       /* the compile backend that this is for */
} ThMemoryEstimate;

typedef struct ThExecutable ThExecutable;

/* A variable goes by its own name, and a parameter's gradient by "gradient/NAME". The optimizer's
 * state is "optimizer/SLOT/NAME", with PyTorch's slot names, and "optimizer/step": int64
 * [group_count], the updates that each group has had. Gradients and optimizer state start at zero.
 * A plugin may add state of its own, under this prefix, which the host stores with the rest. */
#define TH_OWN_STATE_PREFIX "plugin/"

typedef struct ThStateInfo {
  uint32_t struct_size;
  DLDataType dtype;
  const char* name;
  ThArray shape; /* int64_t */
} ThStateInfo;

typedef struct ThExecutableInfo {
  uint32_t struct_size;
  char backend[TH_NAME_SIZE]; /* the compile backend really used */
  ThArray state;              /* ThStateInfo: all of it. The plugin's, and valid until destroy */
} ThExecutableInfo;

/* ---- The executable -------------------------------------------------------------------------- */

typedef struct ThNamedTensor {
  uint32_t struct_size;
  const char* name; /* a ThValue's */
  DLTensor tensor;  /* [samples, the value's shape...] */
} ThNamedTensor;

typedef struct ThBatch {
  uint32_t struct_size;
  int64_t samples;     /* 1 to max_samples */
  int64_t first_place; /* the first sample's place among all the samples of this update */
  /* ThNamedTensor: the program's inputs and then any targets, or else its outputs, in its order */
  ThArray tensors;
} ThBatch;

typedef struct ThGroup {
  uint32_t struct_size;
  int32_t frozen; /* 1: not updated, not in the gradient norm; its gradients are unspecified */
  double learning_rate;
  double weight_decay;
  int32_t frozen_statistics; /* 1: batch norm uses its running statistics and leaves them alone */
} ThGroup;

/* What may change from one step to the next. */
typedef struct ThStep {
  uint32_t struct_size;
  int32_t accumulate; /* 0: this batch's gradients replace the stored ones; 1: they are added */
  int64_t update;     /* which update this step belongs to, from 0 */
  /* The gradient is that of loss_factor times the sum of the samples' losses. Default: 1/samples.
   * With accumulation or several ranks, the host passes 1/(all the samples of the update). */
  double loss_factor;
  double clip_norm;  /* scales the gradients by min(1, clip_norm / (norm + 1e-6)) */
  double clip_value; /* then clamps each element to this magnitude */
  ThArray groups;    /* ThGroup, group_count of them */
} ThStep;

enum {
  TH_OUTCOME_DONE = 0,
  TH_OUTCOME_NONFINITE_LOSS = 1,     /* in this batch, or in one that this update accumulated */
  TH_OUTCOME_NONFINITE_GRADIENT = 2, /* without loss scaling */
  TH_OUTCOME_SKIPPED = 3             /* the scaled gradients overflowed */
};

/* Parameters and optimizer state change only where the outcome is TH_OUTCOME_DONE. */
typedef struct ThResult {
  uint32_t struct_size;
  int32_t outcome;      /* TH_OUTCOME_* */
  int64_t update;       /* the step's */
  int64_t samples;      /* 0 from apply_update */
  double loss_sum;      /* over the samples, without loss_factor */
  double gradient_norm; /* before clipping; 0 from forward_backward */
} ThResult;

enum { TH_MAX_QUEUED_RESULTS = 64 };

/* The three training calls may return before the device has done the work, once they have no more
 * need of their arguments. Each queues one ThResult; the host leaves at most TH_MAX_QUEUED_RESULTS
 * unread. The other calls see the effect of all the work queued before them. */
typedef struct ThExecutableCalls {
  uint32_t struct_size;
  void (*destroy)(ThExecutable* executable);
  ThStatus (*forward_backward)(ThExecutable* executable, const ThBatch* batch, const ThStep* step,
                               ThError* error);
  /* Clips the stored gradients and runs the optimizer. They are unspecified afterwards. */
  ThStatus (*apply_update)(ThExecutable* executable, const ThStep* step, ThError* error);
  /* Optional: forward_backward and apply_update as one call, with one result. */
  ThStatus (*train_step)(ThExecutable* executable, const ThBatch* batch, const ThStep* step,
                         ThError* error);
  /* Takes the oldest result. Sets *found to 0 if none is queued or, unless `wait`, none is done. */
  ThStatus (*next_result)(ThExecutable* executable, int32_t wait, ThResult* result, int32_t* found,
                          ThError* error);
  /* Runs the graph in float32, with running statistics and no dropout, and fills the tensors of
   * `outputs`. Changes no state. */
  ThStatus (*infer)(ThExecutable* executable, const ThBatch* batch, const ThBatch* outputs,
                    ThError* error);
  /* Both copy one whole tensor of ThExecutableInfo.state. */
  ThStatus (*read_state)(ThExecutable* executable, const char* name, const DLTensor* destination,
                         ThError* error);
  ThStatus (*write_state)(ThExecutable* executable, const char* name, const DLTensor* source,
                          ThError* error);
} ThExecutableCalls;

/* ---- Hook 4: performance --------------------------------------------------------------------- */

typedef struct ThPerformanceOptions {
  uint32_t struct_size;
  int32_t threads; /* the most host threads to compute on; 0 leaves it to the plugin */
  int32_t sharers; /* how many ranks have these same processors to divide; default: 1 */
} ThPerformanceOptions;

/* On the same scale as ThMemoryEstimate; 0 if unknown. */
typedef struct ThMemoryUsage {
  uint32_t struct_size;
  uint64_t current_bytes;
  uint64_t peak_bytes;
} ThMemoryUsage;

/* Each is optional. */
typedef struct ThPerformanceHooks {
  uint32_t struct_size;
  ThStatus (*configure)(ThDevice* device, const ThPerformanceOptions* options, ThError* error);
  /* Waits for all queued work. The host calls it before it reads a clock. */
  ThStatus (*synchronize)(ThDevice* device, ThError* error);
  ThStatus (*memory_usage)(ThDevice* device, ThMemoryUsage* usage, ThError* error);
  /* Mark the run's phases ("train", "validate", "test") for a device's profiler. They nest. */
  void (*begin_range)(ThDevice* device, const char* name);
  void (*end_range)(ThDevice* device);
} ThPerformanceHooks;

/* ---- The plugin ------------------------------------------------------------------------------ */

/* The first three fields keep their place in every major version. */
typedef struct ThPlugin {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  int32_t priority; /* --backend auto takes the highest that opens; a CPU is 0 */
  const char* name; /* the library's file is libtrainhost_NAME.so */
  const char* version;
  const char* runtime; /* what it is built on: "LibTorch 2.14.1" */

  /* Fails with the cause where there is no such device. */
  ThStatus (*open_device)(const ThHost* host, int32_t index, ThDevice** device, ThDeviceInfo* info,
                          ThError* error);
  void (*close_device)(ThDevice* device);

  /* Optional; without it, all is fp32. */
  ThStatus (*resolve_precision)(ThDevice* device, const ThProgram* program,
                                const ThPrecisionRequest* request, ThPrecisionPolicy* policy,
                                ThError* error);
  /* Optional. Predicts what compile with the same arguments, and training, would use, without
   * allocating it. May be called many times. */
  ThStatus (*preflight)(ThDevice* device, const ThProgram* program, const ThCompileOptions* options,
                        ThMemoryEstimate* estimate, ThError* error);
  /* Declines what it lacks with TH_UNSUPPORTED and the name. Logs a warning if it uses another
   * backend than was asked for. Several executables may be alive at once. */
  ThStatus (*compile)(ThDevice* device, const ThProgram* program, const ThCompileOptions* options,
                      ThExecutable** executable, ThExecutableInfo* info, ThError* error);
  const ThExecutableCalls* executable;
  const ThPerformanceHooks* performance; /* optional */

  /* Optional. The table of a feature outside this header, or null. */
  const void* (*get_extension)(const char* name, uint32_t version);
} ThPlugin;

#define TH_EXPORT __attribute__((visibility("default")))

/* The one symbol that a plugin exports. Returns a static table without touching the device: the
 * one for the host's major version if it has that, else any, so that the host can name both. */
TH_EXPORT const ThPlugin* trainhost_plugin_entry(uint32_t host_major, uint32_t host_minor);

#ifdef __cplusplus
}
#endif

#endif
