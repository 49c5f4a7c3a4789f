"""Recipes for quantisation and for compressed constants."""

import math

import numpy as np

from oracle.dice import Dice
from oracle.inference.call import constant, fed, ones
from oracle.inference.recipes import Arguments, recipe


@recipe("quantize dequantize constexpr_affine_dequantize")
def affine(d: Dice) -> Arguments:
    shape, dtype, is_stored = d.shape(1, 3), d.pick("int8", "uint8"), d.op.startswith("constexpr")
    axis = d.axis(len(shape))
    each = d.pick([], [shape[axis]])
    zero_point = ones(*each, dtype=dtype)
    return {
        "input": fed(*shape, dtype=dtype if d.op == "dequantize" else ""),
        "quantized_data": ones(*shape, dtype=dtype),
        "zero_point": zero_point if is_stored else d.maybe(zero_point),
        "scale": ones(*each),
        "axis": axis if is_stored or each else None,
        "output_dtype": dtype,
    }


@recipe("constexpr_cast")
def cast(d: Dice) -> Arguments:
    return {"source_val": ones(*d.shape(1, 3)), "output_dtype": "fp32"}


@recipe("constexpr_blockwise_shift_scale constexpr_sparse_blockwise_shift_scale")
def blockwise(d: Dice) -> Arguments:
    blocks, dtype = d.shape(1, 2), d.pick("int4", "uint4", "int8", "uint8", "fp16", "fp32")
    shape = [n * d.randint(1, 2) for n in blocks]
    return {
        "data": ones(*shape, dtype=dtype),
        "data_mask": ones(*shape),
        "nonzero_data": ones(math.prod(shape), dtype=dtype),
        "scale": ones(*blocks),
        "offset": d.maybe(ones(*blocks, dtype=dtype)),
    }


@recipe("constexpr_lut_to_dense constexpr_lut_to_sparse")
def palette(d: Dice) -> Arguments:
    if d.opset < 18:
        shape, bits = d.shape(1, 3), d.pick(1, 2, 4, 6, 8)
        packed = ones(math.ceil(math.prod(shape) * bits / 8))
        return {"indices": packed, "lut": ones(2**bits), "shape": shape}
    blocks, bits, length = d.ints(d.randint(1, 2), 1, 2), d.pick(1, 2, 3, 4, 6, 8), d.randint(1, 2)
    shape = [n * d.randint(1, 3) for n in blocks]
    return {
        "indices": ones(*shape, dtype=f"uint{bits}"),
        "indices_mask": ones(*shape),
        "indices_nonzero_data": ones(math.prod(shape), dtype=f"uint{bits}"),
        "lut": ones(*blocks, 2**bits, length),
        "vector_axis": d.axis(len(shape)) if length > 1 else None,
    }


@recipe("constexpr_sparse_to_dense")
def sparse(d: Dice) -> Arguments:
    shape = d.shape(1, 3)
    bits = np.array([1, *d.ints(math.prod(shape) - 1, 0, 1)])
    mask = np.packbits(bits, bitorder="little") if d.opset < 18 else bits.reshape(shape)
    return {"nonzero_data": ones(int(bits.sum())), "mask": constant(mask), "shape": shape}
