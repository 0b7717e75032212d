"""A layer of three operators, relu(normalise(x) @ w + b), in kernel mode and in graph mode."""

import numpy as np

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"

struct Sizes {
  uint32_t rows, inner, columns;
};

#define KERNEL extern "C" __global__ __aicore__ void
// Two cores must not make scalar stores to one 64-byte line. Sixteen rows of floats are always
// whole lines, so each block takes sixteen at a time.
#define FOR_MY_ROWS(row)                                                      \
  for (uint32_t first = 16 * AscendC::GetBlockIdx(); first < sizes->rows;     \
       first += 16 * AscendC::GetBlockNum())                                  \
    for (uint32_t row = first; row < first + 16 && row < sizes->rows; ++row)

// Divides each row by its largest magnitude, which it keeps in the workspace.
KERNEL normalise(__gm__ float* x, __gm__ float* y, GM_ADDR workspace, __gm__ Sizes* sizes) {
  auto* peaks = reinterpret_cast<__gm__ float*>(workspace);
  const uint32_t width = sizes->columns;
  FOR_MY_ROWS(row) {
    peaks[row] = 0;
    for (uint32_t at = row * width; at < (row + 1) * width; ++at) {
      const float magnitude = x[at] < 0 ? -x[at] : x[at];
      if (magnitude > peaks[row]) peaks[row] = magnitude;
    }
    for (uint32_t at = row * width; at < (row + 1) * width; ++at) y[at] = x[at] / peaks[row];
  }
}

KERNEL multiply(__gm__ float* x, __gm__ float* w, __gm__ float* y, __gm__ Sizes* sizes) {
  FOR_MY_ROWS(row) {
    for (uint32_t column = 0; column < sizes->columns; ++column) {
      float sum = 0;
      for (uint32_t k = 0; k < sizes->inner; ++k) {
        sum += x[row * sizes->inner + k] * w[k * sizes->columns + column];
      }
      y[row * sizes->columns + column] = sum;
    }
  }
}

KERNEL bias_relu(__gm__ float* x, __gm__ float* b, __gm__ float* y, __gm__ Sizes* sizes) {
  FOR_MY_ROWS(row) {
    for (uint32_t column = 0; column < sizes->columns; ++column) {
      const float value = x[row * sizes->columns + column] + b[column];
      y[row * sizes->columns + column] = value > 0 ? value : 0;
    }
  }
}
"""
SIZES = np.dtype([("rows", "u4"), ("inner", "u4"), ("columns", "u4")])


def tile_rows(x: art.Buffer, *others: art.Buffer) -> art.Tiling:
    rows, columns = others[-1].shape
    blocks = min(-(-rows // 16), x.device.properties.vector_cores)
    return art.Tiling(blocks, np.array((rows, x.shape[1], columns), SIZES))


def tile_normalise(x: art.Buffer, y: art.Buffer) -> art.Tiling:
    return tile_rows(x, y)._replace(workspace=4 * len(x))


class Layer:
    def __init__(self, context: art.OpContext, module: art.Module, w: art.Buffer, b: art.Buffer):
        self.context, self.w, self.b = context, w, b
        self.normalise = art.Operation(context, module.kernel("normalise"), tile_normalise)
        self.multiply = art.Operation(context, module.kernel("multiply"), tile_rows)
        self.bias_relu = art.Operation(context, module.kernel("bias_relu"), tile_rows)

    def __call__(self, x: art.Buffer) -> art.Buffer:
        normalised = self.run(self.normalise, x.shape, x)
        product = self.run(self.multiply, (len(x), len(self.b)), normalised, self.w)
        return self.run(self.bias_relu, product.shape, product, self.b)

    def run(self, step: art.Operation, shape: tuple[int, ...], *inputs: art.Buffer) -> art.Buffer:
        device, stream = self.context.device, self.context.stream
        output = device.empty(shape, np.float32, stream=stream)
        workspace = device.alloc(step.setup(*inputs, output), stream=stream)
        step.execute(*inputs, output, workspace=workspace)
        return output


def main() -> None:
    random = np.random.default_rng(0)
    batches = random.standard_normal((4, 40, 32), np.float32)
    w, b = random.standard_normal((32, 8), np.float32), random.standard_normal(8, np.float32)
    expected = np.maximum(batches / np.abs(batches).max(axis=2, keepdims=True) @ w + b, 0)

    device = art.Device(0)
    module = device.compile(SOURCE)
    results = []
    with device.create_stream() as stream, art.OpContext(device, stream) as context:
        layer = Layer(context, module, device.to_device(w), device.to_device(b))
        for mode in ("kernel", "graph"):
            context.launch_mode = mode
            outputs = [layer(device.to_device(batch)) for batch in batches]
            results.append(np.stack([output.numpy() for output in outputs]))
            np.testing.assert_allclose(results[-1], expected, atol=1e-5)
            print(f"{mode} mode: {len(batches)} batches agree with NumPy")
    np.testing.assert_array_equal(results[0], results[1])
    print("the two modes agree exactly")


if __name__ == "__main__":
    main()
