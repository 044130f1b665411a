"""The layer that all the networks are built from."""

from torch import nn


def convolution(
    inputs: int,
    outputs: int,
    *,
    kernel: tuple[int, int] = (3, 3),
    stride: int | tuple[int, int] = 1,
    leak: float = 0.0,
) -> nn.Sequential:
    """Return a convolution, batch norm and rectifier. A stride divides the size exactly."""
    strides = (stride, stride) if isinstance(stride, int) else stride
    rows, columns = ((size - step + 1) // 2 for size, step in zip(kernel, strides, strict=True))
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, strides, (rows, columns), bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True),
    )
