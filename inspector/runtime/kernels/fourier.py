"""Fourier transforms, and the short-time transform that speech models start with."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType, promote
from inspector.ir.tensor import Array, Tensor, contiguous_strides
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import inexact
from inspector.runtime.kernels.factories import of_sizes
from inspector.runtime.kernels.rearranging import roll
from inspector.runtime.kernels.reshaping import view_as_real
from inspector.runtime.kernels.transfers import clone
from inspector.runtime.layouts import check_allocation, laid_out
from inspector.runtime.promotion import cast, chosen_type, floating, real_type, widened
from inspector.runtime.shapes import Rule, axes, blurred, same_shape
from inspector.runtime.unknown import UNKNOWN

_FORWARD_NORMS = ("backward", "ortho", "forward")
"""Numpy's name for each of PyTorch's codes, which mean no scaling, 1/√n and 1/n. Inverses take them in reverse."""


def _complex(dtype: DType) -> DType:
    return promote(floating(dtype), DType.COMPLEX64)


def _real(dtype: DType) -> DType:
    return real_type(floating(dtype))


def _rule(dtype_for: Callable[[DType], DType]) -> Rule:
    return lambda x, /: TensorType(x.dtype and dtype_for(x.dtype), blurred(x.sizes))


def _transformed(
    name: str, x: Tensor, lengths: Sequence[int] | None, dims: Sequence[int] | None, norm: str | None
) -> Tensor:
    """Apply numpy's n-dimensional transform of this name."""
    over = axes(dims if dims is not None or lengths is None else range(-len(lengths), 0), x.rank)
    check_allocation([n for n in lengths or () if n > 0], DType.COMPLEX128)
    result = getattr(np.fft, f"{name}n")(widened(x, floating(x.dtype)), lengths, over, norm)
    # The transformed dimensions end up innermost in memory.
    order = sorted(range(x.rank), key=lambda dim: (dim in over, -x.strides[dim]))
    strides = contiguous_strides([result.shape[dim] for dim in order])
    dtype = _real(x.dtype) if name == "irfft" else _complex(x.dtype)
    return laid_out(cast(result, dtype), [strides[order.index(dim)] for dim in range(x.rank)])


def _declare_transform(name: str) -> None:
    rule = _rule(_real if name == "irfft" else _complex)

    @kernel(f"aten::fft_{name}", shape=rule)
    def along_one(x: Tensor, /, n: int | None, dim: int, norm: str | None) -> Tensor:
        return _transformed(name, x, None if n is None else [n], [dim], norm)

    @kernel(f"aten::fft_{name}2", f"aten::fft_{name}n", shape=rule)
    def along_several(x: Tensor, /, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
        return _transformed(name, x, s, dim, norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _declare_transform(_name)


@kernel("aten::_fft_r2c", shape=_rule(_complex))
def real_to_complex(x: Tensor, /, dim: list[int], normalization: int, onesided: bool) -> Tensor:
    return _transformed("rfft" if onesided else "fft", x, None, dim, _FORWARD_NORMS[normalization])


@kernel("aten::_fft_c2c", shape=same_shape)
def complex_to_complex(x: Tensor, /, dim: list[int], normalization: int, forward: bool) -> Tensor:
    if not dim:
        return clone(x)
    norm = _FORWARD_NORMS[normalization if forward else ~normalization]
    return _transformed("fft" if forward else "ifft", x, None, dim, norm)


@kernel("aten::_fft_c2r", shape=_rule(_real))
def complex_to_real(x: Tensor, /, dim: list[int], normalization: int, last_dim_size: int) -> Tensor:
    lengths = [*(x.sizes[d] for d in dim[:-1]), last_dim_size]
    return _transformed("irfft", x, lengths, dim, _FORWARD_NORMS[~normalization])


def _declare_shift(name: str, shift: Callable[[int], int]) -> None:
    @kernel(name, shape=same_shape)
    def shifted(x: Tensor, /, dim: list[int] | None) -> Tensor:
        dims = list(axes(dim, x.rank))
        return roll(x, [shift(x.sizes[d]) for d in dims], dims)


_declare_shift("aten::fft_fftshift", lambda n: n // 2)
_declare_shift("aten::fft_ifftshift", lambda n: (n + 1) // 2)


def _declare_frequencies(name: str) -> None:
    @kernel(f"aten::fft_{name}", shape=lambda dtype: of_sizes([UNKNOWN], dtype))
    def frequencies(n: int, d: float, dtype: int | None) -> Array:
        check_allocation([n], DType.FLOAT64)
        return cast(getattr(np.fft, name)(n, d), chosen_type(dtype, DType.FLOAT32))


_declare_frequencies("fftfreq")
_declare_frequencies("rfftfreq")


def _centred_window(window: Tensor | None, length: int | None, n_fft: int, dtype: DType) -> Array:
    length = n_fft if length is None else length
    if not 0 < length <= n_fft or (window is not None and window.sizes != (length,)):
        raise ValueError(f"the window must be a vector of length {length}, which is at most {n_fft}")
    check_allocation([n_fft], dtype)
    values = np.ones(length, real_type(dtype).numpy) if window is None else widened(window)
    before = (n_fft - length) // 2
    return np.pad(values, (before, n_fft - length - before))


_PAD_MODES: dict[str, Any] = {"reflect": "reflect", "constant": "constant", "replicate": "edge", "circular": "wrap"}


def _spectrogram(x: TensorType, /, return_complex: bool | None) -> TensorType:
    if return_complex is None or x.rank is None:
        return TensorType()
    return TensorType(None, (None,) * (x.rank + (1 if return_complex else 2)))


@kernel("aten::stft", shape=_spectrogram)
def short_time(
    x: Tensor,
    /,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: bool | None,
    center: bool = False,
    pad_mode: str = "reflect",
) -> Tensor:
    hop = n_fft // 4 if hop_length is None else hop_length
    if x.rank not in (1, 2) or hop <= 0:
        raise ValueError("a signal or a batch of signals is needed, and a positive hop")
    taper = _centred_window(window, win_length, n_fft, inexact(x.dtype))
    margin = n_fft // 2 if center else (n_fft - (win_length or n_fft)) // 2 if align_to_window else 0
    signal = np.pad(widened(x), [(0, 0)] * (x.rank - 1) + [(margin, margin)], _PAD_MODES[pad_mode])
    frames = np.lib.stride_tricks.sliding_window_view(signal, n_fft, -1)[..., ::hop, :] * taper
    is_complex = frames.dtype.kind == "c"
    transform = np.fft.rfft if (not is_complex if onesided is None else onesided) else np.fft.fft
    spectrum = Tensor.of(transform(frames, norm="ortho" if normalized else None).swapaxes(-1, -2))
    return spectrum if (is_complex if return_complex is None else return_complex) else view_as_real(spectrum)


@kernel("aten::istft", shape=lambda x, /: TensorType(None, x.sizes and blurred(x.sizes[1:])))
def inverse_short_time(
    x: Tensor,
    /,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: int | None,
    return_complex: bool,
) -> Tensor:
    hop = n_fft // 4 if hop_length is None else hop_length
    if not x.dtype.is_complex or x.rank not in (2, 3) or not 0 < hop <= n_fft:
        raise ValueError("a complex spectrogram or a batch of them is needed, and a hop of at most one frame")
    taper = _centred_window(window, win_length, n_fft, x.dtype)
    spectrum = x.array.swapaxes(-1, -2)
    inverse = np.fft.ifft if return_complex else np.fft.irfft
    frames = inverse(spectrum, n_fft, norm="ortho" if normalized else None) * taper
    places = hop * np.arange(frames.shape[-2])[:, None] + np.arange(n_fft)
    signal = np.zeros((*frames.shape[:-2], places.max() + 1), frames.dtype)
    envelope = np.zeros(signal.shape[-1], taper.dtype)
    for row, row_frames in zip(np.atleast_2d(signal), frames.reshape(-1, *places.shape), strict=True):
        np.add.at(row, places, row_frames)
    np.add.at(envelope, places, np.broadcast_to(taper * taper, places.shape))
    start = n_fft // 2 if center else 0
    length = len(envelope) - 2 * start if length is None else length
    if np.abs(envelope[start : start + length]).min() < 1e-11:
        raise ValueError("the windows do not cover every sample")
    result = Tensor.empty([*signal.shape[:-1], length], DType.from_numpy(signal.dtype))
    kept = signal[..., start : start + length] / envelope[start : start + length]
    result.writable()[..., : kept.shape[-1]] = kept
    return result
