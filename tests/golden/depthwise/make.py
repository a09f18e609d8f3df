"""Remakes the golden cases of depthwise_conv2d in this folder, with ONNX Runtime.

A line of cases.txt holds a name, then stride, pad, dilation, the zeros of x, w and y, and the
scales of x and y. The tensors are <name>_<tensor>.npy, in nchw. Needs the packages numpy, onnx
and onnxruntime.
"""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Imported by name, so that this file can be type-checked where they are not installed.
onnx = import_module("onnx")
onnxruntime = import_module("onnxruntime")

Array = NDArray[Any]

FOLDER = Path(__file__).parent
RANDOM = np.random.default_rng(1)


class Case(NamedTuple):
    name: str
    types: tuple[str, str]
    x_shape: tuple[int, int, int, int]
    w_shape: tuple[int, int, int]
    stride: tuple[int, int] = (1, 1)
    pad: tuple[int, int, int, int] = (1, 1, 1, 1)
    dilation: tuple[int, int] = (1, 1)
    per_channel: bool = True


F32, U8, S8 = "float32", "uint8", "int8"
CASES = [
    Case("f32", (F32, F32), (2, 2, 7, 9), (6, 2, 3), (1, 2), (0, 2, 1, 3), (3, 2)),
    Case("u8_u8", (U8, U8), (1, 8, 7, 8), (8, 3, 3), per_channel=False),
    Case("u8_u8_dilated", (U8, U8), (2, 3, 8, 7), (6, 3, 2), dilation=(2, 3)),
    Case("u8_s8", (U8, S8), (1, 8, 9, 16), (8, 3, 3), stride=(2, 2)),
    Case("s8_s8", (S8, S8), (1, 4, 7, 12), (4, 5, 5), pad=(2, 2, 2, 2)),
    Case("s8_s8_multiplied", (S8, S8), (2, 2, 6, 9), (8, 2, 3), (2, 1), (0, 2, 1, 0)),
]


def noise(dtype: str, shape: tuple[int, ...]) -> Array:
    if dtype == F32:
        return RANDOM.uniform(-1, 1, shape).astype(dtype)
    least = 0 if dtype == U8 else -128
    return RANDOM.integers(least, least + 256, shape).astype(dtype)


def run_node(kind: str, case: Case, inputs: dict[str, Array]) -> Array:
    inputs = {**inputs, "w": inputs["w"][:, None]}
    helper = onnx.helper
    node = helper.make_node(
        kind,
        list(inputs),
        ["y"],
        group=case.x_shape[1],
        strides=case.stride,
        pads=case.pad,
        dilations=case.dilation,
    )
    element = helper.np_dtype_to_tensor_dtype
    graph = helper.make_graph(
        [node],
        case.name,
        [
            helper.make_tensor_value_info(name, element(a.dtype), a.shape)
            for name, a in inputs.items()
        ],
        [helper.make_tensor_value_info("y", element(inputs["x"].dtype), None)],
    )
    model = helper.make_model(
        graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)]
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return np.asarray(session.run(None, inputs)[0])


def make(case: Case) -> str:
    x_type, w_type = case.types
    channels = case.w_shape[:1]
    tensors = {"x": noise(x_type, case.x_shape), "w": noise(w_type, case.w_shape)}
    numbers: list[float] = [0, 0, 0, 1, 1]
    if x_type == F32:
        tensors["bias"] = noise(F32, channels)
        tensors["y"] = run_node("Conv", case, tensors)
    else:
        x_zero, y_zero = (119, 140) if x_type == U8 else (-7, 11)
        w_zero = 131 if w_type == U8 else 0
        x_scale, y_scale = 0.023, 0.021
        numbers = [x_zero, w_zero, y_zero, x_scale, y_scale]
        scales = RANDOM.uniform(0.002, 0.005, channels if case.per_channel else ())
        tensors["w_scale"] = np.asarray(scales, F32)
        tensors["bias"] = RANDOM.integers(-9000, 9000, channels).astype(np.int32)
        inputs = {
            "x": tensors["x"],
            "x_scale": np.array(x_scale, F32),
            "x_zero": np.array(x_zero, x_type),
            "w": tensors["w"],
            "w_scale": tensors["w_scale"],
            "w_zero": np.array(w_zero, w_type),
            "y_scale": np.array(y_scale, F32),
            "y_zero": np.array(y_zero, x_type),
            "bias": tensors["bias"],
        }
        tensors["y"] = run_node("QLinearConv", case, inputs)
    for name, array in tensors.items():
        np.save(FOLDER / f"{case.name}_{name}.npy", array)
    words = (case.name, *case.stride, *case.pad, *case.dilation, *numbers)
    return " ".join(map(str, words))


def main() -> None:
    for old in FOLDER.glob("*.npy"):
        old.unlink()
    header = f"# Written by make.py, with ONNX Runtime {onnxruntime.__version__}."
    (FOLDER / "cases.txt").write_text("\n".join([header, *map(make, CASES)]) + "\n")


if __name__ == "__main__":
    main()
