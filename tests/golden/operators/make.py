"""Remakes the golden cases in this folder: cases.txt and the .npy files that it names.

TensorFlow gives the outputs of sparse_slice, and ONNX Runtime the others. Needs the packages
numpy, tensorflow-cpu, onnx and onnxruntime. The tests themselves need no Python.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Imported by name, so that this file can be type-checked where they are not installed.
onnx = import_module("onnx")
onnxruntime = import_module("onnxruntime")
tensorflow = import_module("tensorflow")

Array = NDArray[Any]

FOLDER = Path(__file__).parent
FLOATS = ("f32", "f16", "bf16")
RANDOM = np.random.default_rng(1)

# Each step, as ONNX nodes that lead from x to y.
STEPS = {
    "identity": "y = Identity(x)",
    "relu": "y = Relu(x)",
    "bounded_relu(6)": "y = Clip(x, zero, six)",
    "lu_bounded_relu(6,0.5)": "y = Clip(x, half, six)",
    "leaky_relu(0.1)": "y = LeakyRelu<alpha = 0.1>(x)",
    "soft_relu": "y = Softplus(x)",
    "elu(0.7)": "y = Elu<alpha = 0.7>(x)",
    "abs": "y = Abs(x)",
    "square": "y = Mul(x, x)",
    "sqrt": "y = Sqrt(x)",
    "linear(0.5,6)": "a = Mul(x, half) y = Add(a, six)",
    "logistic": "y = Sigmoid(x)",
    "tanh": "y = Tanh(x)",
    "tanh(6,0.5)": "a = Mul(x, half) b = Tanh(a) y = Mul(b, six)",
    "hard_swish": "y = HardSwish(x)",
    "swish(0.5)": "a = Mul(x, half) b = Sigmoid(a) y = Mul(x, b)",
    "gelu": "y = Gelu(x)",
    "gelu_tanh": 'y = Gelu<approximate = "tanh">(x)',
}


def save(name: str, array: Array) -> str:
    np.save(FOLDER / f"{name}.npy", array)
    return f"{name}.npy"


def noise(*shape: int, limit: int) -> Array:
    """Values of 8 bits, which f32, f16 and bf16 all hold exactly if the limit is a power of two."""
    return (RANDOM.integers(-256, 256, shape) * limit / 256).astype(np.float32)


def run_onnx(nodes: str, **inputs: Array) -> Array:
    parameters = ", ".join(f"float{list(a.shape)} {name}" for name, a in inputs.items())
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 20]>
        golden ({parameters}) => (float{list(inputs["x"].shape)} y)
        <float zero = {{0}}, float half = {{0.5}}, float six = {{6}}>
        {{ {nodes} }}""")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # most graphs leave a constant unused
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.asarray(session.run(None, inputs)[0])


def sparse_slice(name: str, values: Array, **window: list[int]) -> list[str]:
    shape = window["shape"]
    indices = RANDOM.integers(0, shape, (len(values), len(shape)))
    result = tensorflow.raw_ops.SparseSlice(indices=indices, values=values, **window)
    words = [
        "sparse_slice",
        f"indices={save(f'{name}_indices', indices)}",
        f"values={save(f'{name}_values', values)}",
        *(f"{key}={','.join(map(str, numbers))}" for key, numbers in window.items()),
        "->",
        *(
            f"{key}={save(f'{name}_{key}', output.numpy())}"
            for key, output in zip(("y_indices", "y_values", "y_shape"), result)
        ),
    ]
    return [" ".join(words)]


def single_steps() -> list[str]:
    x = np.concatenate([noise(24, limit=8), noise(13, limit=1)])
    x_file = save("steps_x", x)
    y_file = save(
        "steps_y", np.stack([run_onnx(nodes, x=x) for nodes in STEPS.values()])
    )
    return [
        f"post_ops x={x_file} post={step} -> y:f32={y_file}[{row}]"
        for row, step in enumerate(STEPS)
    ]


def chain() -> list[str]:
    inputs = {
        "x": noise(2, 3, 10, limit=2),
        "r": noise(2, 1, 10, limit=2),
        "alpha": noise(3, 1, limit=1),
        "gate": noise(10, limit=1),
    }
    post = "gelu,add(r),prelu(alpha),mul(gate),prelu(r,1),tanh"
    nodes = """a = Gelu(x) b = Add(a, r) c = PRelu(b, alpha) d = Mul(c, gate)
        size = Shape(x) wide = Expand(r, size) e = PRelu(wide, d) y = Tanh(e)"""
    files = {name: save(f"chain_{name}", array) for name, array in inputs.items()}
    y_file = save("chain_y", run_onnx(nodes, **inputs))
    return [
        f"post_ops {' '.join(f'{name}:{t}={file}' for name, file in files.items())} "
        f"post={post} -> y:{t}={y_file}"
        for t in FLOATS
    ]


def softmax() -> list[str]:
    x = noise(3, 4, 19, limit=4)
    x[1, 2, ::3] = -np.inf
    x_file = save("softmax_x", x)
    axes = (0, 1, -1)
    y_file = save(
        "softmax_y",
        np.stack([run_onnx(f"y = Softmax<axis = {a}>(x)", x=x) for a in axes]),
    )
    return [
        f"softmax x:{t}={x_file} axis={axis} -> y:{t}={y_file}[{row}]"
        for t in FLOATS
        for row, axis in enumerate(axes)
    ]


def main() -> None:
    for old in FOLDER.glob("*.npy"):
        old.unlink()
    tf = f"TensorFlow {tensorflow.__version__}"
    ort = f"ONNX Runtime {onnxruntime.__version__}"
    lines = [
        f"# Written by make.py, with {tf} and {ort}.",
        *sparse_slice(
            "matrix", noise(60, limit=8), shape=[7, 9], start=[2, 3], size=[3, 20]
        ),
        *sparse_slice(
            "rank4",
            np.arange(90, dtype=np.uint8),
            shape=[3, 5, 4, 6],
            start=[0, 1, 1, 2],
            size=[3, 3, 9, 4],
        ),
        *single_steps(),
        *chain(),
        *softmax(),
    ]
    (FOLDER / "cases.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
