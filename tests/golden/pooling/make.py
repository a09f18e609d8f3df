"""Remakes the golden cases of pooling in this folder, with the packages numpy, onnx and onnxruntime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]

FOLDER = Path(__file__).parent
RANDOM = np.random.default_rng(1)

# Each window, in Kiln's words and in ONNX's.
WINDOWS = {
    "kernel=2": "kernel_shape = [2, 2], strides = [2, 2]",
    "kernel=3 stride=2 pad=1": "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]",
    "kernel=2,3 stride=3,2 pad=1,0,0,2 dilation=2,1 ceil_mode=1": "kernel_shape = [2, 3], "
    "strides = [3, 2], pads = [1, 0, 0, 2], dilations = [2, 1], ceil_mode = 1",
}


def save(name: str, array: Array) -> str:
    np.save(FOLDER / f"{name}.npy", array)
    return f"{name}.npy"


def run_onnx(graph: str, **inputs: Array) -> list[Array]:
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 20]> golden {graph}'
    )
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return list(
        onnxruntime.InferenceSession(model.SerializeToString(), options).run(
            None, inputs
        )
    )


def pool(x: Array, element: str, attributes: str) -> list[Array]:
    return run_onnx(
        f"({element}[?,?,?,?] x) => ({element}[?,?,?,?] y, int64[?,?,?,?] i) {{ y, i = MaxPool<{attributes}>(x) }}",
        x=x,
    )


def cases(element: str, dtype: type) -> list[str]:
    x = (RANDOM.integers(-7, 8, (2, 2, 7, 8)) * 17).astype(dtype)  # with many ties
    x_file = save(f"{element}_x", x)
    lines = []
    for number, (ours, theirs) in enumerate(WINDOWS.items()):
        y, indices = pool(x, element, theirs)
        y_file, i_file = (
            save(f"{element}_y{number}", y),
            save(f"{element}_indices{number}", indices),
        )
        lines.append(
            f"max_pool2d x={x_file} {ours} index_mode=tensor -> y={y_file} indices={i_file}"
        )
        if (
            element == "float" and "dilation" not in ours
        ):  # ONNX Runtime unpools no other type
            (z,) = run_onnx(
                f"(float[?,?,?,?] y, int64[?,?,?,?] i) => (float[?,?,?,?] z) {{ s = Constant<value_ints = "
                f"{list(x.shape)}>() z = MaxUnpool<{theirs}>(y, i, s) }}",
                y=y,
                i=indices,
            )
            lines.append(
                f"max_unpool2d x={y_file} indices={i_file} {ours} size=7,8 index_mode=tensor "
                f"-> y={save(f'float_unpooled{number}', z)}"
            )
    return lines


def main() -> None:
    for old in FOLDER.glob("*.npy"):
        old.unlink()
    lines = (
        cases("float", np.float32) + cases("uint8", np.uint8) + cases("int8", np.int8)
    )
    header = f"# Written by make.py, with ONNX Runtime {onnxruntime.__version__}."
    (FOLDER / "cases.txt").write_text("\n".join([header, *sorted(lines)]) + "\n")


if __name__ == "__main__":
    main()
