"""Runs a .tflite file as docs/export.md says, in LiteRT and in TensorFlow Lite Micro."""

import copy
import json
import platform

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

# TFLite Micro's wheel is for no other platform.
HAS_MICRO = (platform.system(), platform.machine()) == ("Linux", "x86_64")
if HAS_MICRO:
    from tflite_micro.python.tflite_micro import runtime

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
ARENA = 32 << 20


class Simulation:
    """A file's own layers and numbers in floats, with each int8 result rounded halves to even, as
    trainhost rounds. `nudge` is a share of a step that is added first."""

    def __init__(self, content, nudge):
        self.model = schema.ModelT.InitFromPackedBuf(content)
        self.graph = graph = self.model.subgraphs[0]
        self.nudge = nudge
        operators, graph.operators = graph.operators, []
        start, end = (copy.deepcopy(graph.tensors[i[0]]) for i in (graph.inputs, graph.outputs))
        levels = [self.make_float(tensor) for tensor in graph.tensors]
        if levels[graph.inputs[0]] is not None:
            inner, graph.inputs = graph.inputs[0], [self.add_tensor(start)]
            self.add("DEQUANTIZE", graph.inputs, inner)
        for each in operators:
            self.add_rounded(each, levels[each.outputs[0]])
        if levels[graph.outputs[0]] is not None:
            graph.outputs = [self.add("QUANTIZE", graph.outputs, self.add_tensor(end))]
        signature = self.model.signatureDefs[0]
        signature.inputs[0].tensorIndex = graph.inputs[0]
        signature.outputs[0].tensorIndex = graph.outputs[0]

    def make_float(self, tensor):
        levels, tensor.quantization = tensor.quantization, None
        if levels is None:
            return None
        if tensor.buffer:
            kind = "int8" if tensor.type == schema.TensorType.INT8 else "int32"
            whole = self.model.buffers[tensor.buffer].data.view(kind).reshape(tensor.shape)
            whole = np.moveaxis(whole, levels.quantizedDimension, -1)
            reals = (whole - levels.zeroPoint) * levels.scale
            tensor.buffer = self.add_buffer(np.moveaxis(reals, -1, levels.quantizedDimension))
        tensor.type = schema.TensorType.FLOAT32
        return levels

    def add_buffer(self, reals):
        data = np.frombuffer(np.float32(reals).tobytes(), "uint8")
        self.model.buffers.append(schema.BufferT(data=data))
        return len(self.model.buffers) - 1

    def add_tensor(self, tensor):
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def add(self, name, inputs, output):
        code = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        each = schema.OperatorT(opcodeIndex=len(codes) - 1, inputs=inputs, outputs=[output])
        self.graph.operators.append(each)
        return output

    def add_rounded(self, each, levels):
        output = each.outputs[0]
        steps = [("MUL", 1)]
        if levels is not None:
            scale, zero = levels.scale[0], levels.zeroPoint[0]
            steps = [("MUL", 1 / scale), ("ADD", self.nudge), ("ROUND", None)]
            steps += [("MAXIMUM", -128 - zero), ("MINIMUM", 127 - zero), ("MUL", scale)]
        like = self.graph.tensors[output]
        x = each.inputs[0]
        if "QUANTIZE" not in NAMES[self.model.operatorCodes[each.opcodeIndex].builtinCode]:
            self.graph.operators.append(each)
            if levels is None:
                return
            x = self.add_tensor(copy.copy(like))
            each.outputs = [x]
        for place, (name, number) in enumerate(steps, 1):
            inputs = [x]
            if number is not None:
                inputs += [self.add_tensor(schema.TensorT([1], buffer=self.add_buffer(number)))]
            y = output if place == len(steps) else self.add_tensor(copy.copy(like))
            x = self.add(name, inputs, y)

    def content(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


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

    def in_litert(self, samples, content=None):
        run = Interpreter(model_content=content or self.content).get_signature_runner()
        return np.array([self.restored(run(input=self.prepared(x))["output"]) for x in samples])

    def in_micro(self, samples):
        interpreter = runtime.Interpreter.from_bytes(self.content, arena_size=ARENA)
        outputs = []
        for x in samples:
            interpreter.set_input(self.prepared(x), 0)
            interpreter.invoke()
            outputs.append(self.restored(interpreter.get_output(0)))
        return np.array(outputs)

    def simulated(self, samples, nudge=0.0):
        return self.in_litert(samples, Simulation(self.content, nudge).content())

    def in_both(self, samples):
        return [self.in_litert(samples), *([self.in_micro(samples)] if HAS_MICRO else [])]


def export_tflite(trainhost, run, *flags):
    trainhost("export", run.folder, "--format=tflite", "--output=m.tflite", "--overwrite", *flags)
    return TfliteModel(trainhost.folder / "m.tflite")
