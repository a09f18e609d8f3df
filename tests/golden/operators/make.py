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


def run_onnx(nodes: str, result: str = "float", **inputs: Array) -> Array:
    parameters = ", ".join(
        f"{a.dtype.name.replace('float32', 'float')}[] {name}"
        for name, a in inputs.items()
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 11, opset_import: ["" : 23]>
        golden ({parameters}) => ({result}[] y)
        <float zero = {{0}}, float half = {{0.5}}, float six = {{6}}>
        {{ {nodes} }}""")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # most graphs leave a constant unused
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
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


def norms() -> list[str]:
    x, weight, bias = noise(2, 3, 40, limit=4), noise(40, limit=2), noise(40, limit=1)
    x_file, w_file, b_file = (
        save("norm_x", x),
        save("norm_weight", weight),
        save("norm_bias", bias),
    )
    layer = save(
        "layer_norm_y",
        run_onnx("y = LayerNormalization(x, w, b)", x=x, w=weight, b=bias),
    )
    rms = save(
        "rms_norm_y",
        run_onnx("y = RMSNormalization<epsilon = 0.25>(x, w)", x=x, w=weight),
    )
    return [
        *(
            f"layer_norm x:{t}={x_file} weight:{t}={w_file} bias:{t}={b_file} -> y:{t}={layer}"
            for t in FLOATS
        ),
        *(
            f"rms_norm x:{t}={x_file} weight:{t}={w_file} eps=0.25 -> y:{t}={rms}"
            for t in FLOATS
        ),
    ]


def reductions() -> list[str]:
    x = noise(3, 4, 2, 19, limit=4)
    x_file = save("reduce_x", x)
    kinds = ("sum", "mean", "max", "min")
    lines = []
    for number, (axes, keep) in enumerate([([-1], 0), ([0, 1], 1), ([3, 1], 0)]):
        nodes = [
            f"y = Reduce{kind.title()}<keepdims = {keep}>(x, axes)" for kind in kinds
        ]
        y_file = save(
            f"reduce_y{number}",
            np.stack([run_onnx(n, x=x, axes=np.array(axes)) for n in nodes]),
        )
        lines += [
            f"reduce x={x_file} kind={kind} axis={','.join(map(str, axes))} keep_dims={keep} -> y:f32={y_file}[{row}]"
            for row, kind in enumerate(kinds)
        ]
    return lines


def dequantise(q: Array, scale: float, zero: int) -> Array:
    return run_onnx(
        "y = DequantizeLinear(x, s, z)",
        x=q,
        s=np.array(scale, np.float32),
        z=np.array(zero, q.dtype),
    )


def quantised(
    name: str, real: Array, dtype: str, scale: float, zero: int, margin: float
) -> str:
    """Arguments and output for QuantizeLinear. Within `margin` steps of a tie, either neighbour will do."""
    s, z = np.array(scale, np.float32), np.array(zero, dtype)
    ends = [
        run_onnx(
            "y = QuantizeLinear(x, s, z)",
            dtype,
            x=real + np.float32(side * margin * scale),
            s=s,
            z=z,
        )
        for side in (-1, 1)
    ]
    y_file = save(f"{name}_y", np.stack(ends))
    return f"y_scale={scale} y_zero={zero} -> y={y_file}[0]..{y_file}[1]"


def eight_bits() -> list[str]:
    u8 = np.arange(256, dtype=np.uint8)
    s8 = RANDOM.permutation(u8).view(np.int8)
    real = RANDOM.uniform(-5, 5, 512).astype(np.float32)
    eighths = np.arange(-300, 300, dtype=np.float32) / 8
    u8_file, s8_file = save("u8", u8), save("s8", s8)
    x_args = f"x={u8_file} x_scale=0.047 x_zero=121"
    x = dequantise(u8, 0.047, 121)
    chained = run_onnx(
        "a = Add(x, r) y = HardSwish(a)", x=x, r=dequantise(s8, 0.0213, -9)
    )
    squashed = run_onnx("y = Sigmoid(x)", x=dequantise(s8, 0.06, 5))
    return [
        f"convert {x_args} to=f32 -> y={save('dequantised_y', x)}",
        f"convert {x_args} to=s8 {quantised('requantised', x, 'int8', 0.0331, -20, 1e-4)}",
        f"convert x={save('real', real)} to=u8 {quantised('quantised', real, 'uint8', 0.0371, 117, 1e-4)}",
        f"convert x={save('ties', eighths)} to=s8 {quantised('ties', eighths, 'int8', 0.25, 3, 0)}",
        f"post_ops {x_args} r={s8_file} r_scale=0.0213 r_zero=-9 post=add(r),hard_swish "
        + quantised("u8_chain", chained, "uint8", 0.029, 14, 1e-3),
        f"post_ops x={s8_file} x_scale=0.06 x_zero=5 post=logistic "
        + quantised("s8_chain", squashed, "int8", 1 / 256, -128, 1e-3),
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
        *norms(),
        *reductions(),
        *eight_bits(),
    ]
    (FOLDER / "cases.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
