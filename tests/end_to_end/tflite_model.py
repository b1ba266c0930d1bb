"""Runs a .tflite file as docs/export.md says, in LiteRT and in TensorFlow Lite Micro."""

import json

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
ARENA = 32 << 20


class TfliteModel:
    def __init__(self, file):
        self.content = file.read_bytes()
        self.model = schema.ModelT.InitFromPackedBuf(self.content)
        self.graph = self.model.subgraphs[0]
        self.input = self.graph.tensors[self.graph.inputs[0]]
        self.output = self.graph.tensors[self.graph.outputs[0]]
        codes = [NAMES[code.builtinCode] for code in self.model.operatorCodes]
        self.operators = [codes[each.opcodeIndex] for each in self.graph.operators]
        self.metadata = {
            entry.name.decode(): self.model.buffers[entry.buffer].data.tobytes().decode()
            for entry in self.model.metadata
        }

    @property
    def step(self):
        """Of an output that is rounded."""
        return float(self.output.quantization.scale[0])

    @property
    def is_all_integers(self):
        return all(tensor.type != schema.TensorType.FLOAT32 for tensor in self.graph.tensors)

    def prepared(self, sample):
        x = np.asarray(sample, "float32")
        x = (np.moveaxis(x, 0, -1) if x.ndim <= 3 else x).ravel()
        norm = json.loads(self.metadata["trainhost.input"])
        factor, shift = (np.resize(np.float32(norm[name]), x.size) for name in ("factor", "shift"))
        x = (x * factor + shift).reshape(self.input.shape)
        if self.input.type == schema.TensorType.FLOAT32:
            return x
        levels = self.input.quantization
        return np.clip(np.rint(x / levels.scale) + levels.zeroPoint, -128, 127).astype("int8")

    def restored(self, y):
        """As trainhost's flat output, with the channels first."""
        if self.output.type == schema.TensorType.INT8:
            y = (y - self.output.quantization.zeroPoint) * self.step
        return np.moveaxis(y, -1, 0).ravel()

    def in_litert(self, samples, kernels=OpResolverType.AUTO):
        interpreter = Interpreter(model_content=self.content, experimental_op_resolver_type=kernels)
        run = interpreter.get_signature_runner()
        return np.array([self.restored(run(input=self.prepared(x))["output"]) for x in samples])

    def in_micro(self, samples):
        interpreter = runtime.Interpreter.from_bytes(self.content, arena_size=ARENA)
        outputs = []
        for x in samples:
            interpreter.set_input(self.prepared(x), 0)
            interpreter.invoke()
            outputs.append(self.restored(interpreter.get_output(0)))
        return np.array(outputs)

    def in_both(self, samples):
        return self.in_litert(samples), self.in_micro(samples)


def export_tflite(trainhost, run, *flags):
    trainhost("export", run.folder, "--format=tflite", "--output=m.tflite", "--overwrite", *flags)
    return TfliteModel(trainhost.folder / "m.tflite")
