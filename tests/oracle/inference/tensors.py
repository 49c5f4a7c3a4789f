"""Recipes for ops that compute on, or rearrange, tensors of any shape."""

import math

from oracle.dice import Dice
from oracle.inference.call import Argument, constant, fed, ones
from oracle.inference.recipes import Arguments, recipe


def broadcast(d: Dice, shape: list[int]) -> list[int]:
    """A shape that broadcasts to `shape`."""
    return [d.pick(size, size, 1) for size in shape[d.pick(0, d.randint(0, len(shape))) :]]


@recipe("""abs acos asin atan atanh ceil cos cosh erf exp exp2 floor identity logical_not non_zero
    relu relu6 round shape sigmoid sign silu sin sinh softplus softsign sqrt square tan tanh
    clamped_relu clip elu leaky_relu linear_activation scaled_tanh sigmoid_hard threshold
    thresholded_relu inverse log rsqrt gelu cast""")
def unary(d: Dice) -> Arguments:
    small = ["int8", "uint8", "int16", "uint16"] * (d.opset >= 17)
    return {
        "x": fed(*d.shape(int(d.op in ("shape", "non_zero")))),
        "alpha": 1,
        "beta": 2,
        "epsilon": d.maybe(0.5),
        "mode": d.maybe(d.pick("EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION")),
        "dtype": d.pick("fp16", "fp32", "int32", "bool", *small),
    }


@recipe("""add sub mul real_div floor_div mod pow maximum minimum equal not_equal greater less
    greater_equal less_equal logical_and logical_or logical_xor""")
def broadcasting(d: Dice) -> Arguments:
    shape = d.shape(0)
    return {"x": fed(*broadcast(d, shape)), "y": fed(*broadcast(d, shape))}


@recipe("select")
def select(d: Dice) -> Arguments:
    shape, is_widest = d.shape(0), d.flip(0.2)
    a, b = d.sample([broadcast(d, shape) if is_widest else shape, broadcast(d, shape)], 2)
    cond = fed(*(shape if is_widest else broadcast(d, shape)))
    return {"cond": cond, "a": fed(*a), "b": fed(*b), "corner": is_widest and "wide cond"}


@recipe("""reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean
    reduce_min reduce_prod reduce_sum reduce_sum_square reduce_argmax reduce_argmin
    argsort cumsum softmax reverse flatten2d topk""")
def along_axes(d: Dice) -> Arguments:
    shape = d.shape()
    flags = ("keep_dims", "ascending", "exclusive", "reverse", "sort", "return_indices")
    axis = d.maybe(d.axis(len(shape)))
    return {
        "corner": d.op == "cumsum" and (axis or 0) < -1 and "axis below -1",
        "x": fed(*shape),
        "axis": axis,
        "axes": d.maybe(d.axes(len(shape))),
        "k": d.maybe(d.randint(1, min(shape))),
        "output_dtype": d.maybe(d.pick("int32", "uint16")),
        "output_indices_dtype": d.maybe(d.pick("int32", "uint16")),
        **{name: d.maybe(d.flip()) for name in flags},
    }


@recipe("band_part")
def band_part(d: Dice) -> Arguments:
    return {"x": fed(*d.shape(2)), "lower": d.maybe(d.randint(-1, 2)), "upper": d.maybe(1)}


@recipe("concat stack")
def joining(d: Dice) -> Arguments:
    shape, interleave = d.shape(int(d.op == "concat"), 4), d.maybe(d.flip())
    axis = d.axis(len(shape) + (d.op == "stack"))
    values = []
    for _ in range(d.randint(1, 3)):
        if d.op == "concat" and not interleave:
            shape[axis] = d.randint(1, 5)
        values.append(fed(*shape))
    return {"values": tuple(values), "axis": axis, "interleave": interleave}


@recipe("split")
def split(d: Dice) -> Arguments:
    shape, count, is_even = d.shape(), d.randint(2, 3), d.flip()
    axis, sizes = d.axis(len(shape)), d.ints(1, 1, 3) * count if is_even else d.ints(count, 1, 3)
    shape[axis] = sum(sizes)
    parts = (
        {"num_splits": count} if is_even else {"split_sizes": sizes, "num_splits": d.maybe(count)}
    )
    return {"x": fed(*shape), "axis": axis, **parts}


@recipe("expand_dims squeeze")
def unit_axes(d: Dice) -> Arguments:
    shape = d.shape()
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 0
    if d.op == "squeeze":
        return {"x": fed(*[size or 1 for size in shape]), "axes": d.maybe(axes)}
    return {"x": fed(*filter(None, shape)), "axes": axes}


@recipe("reshape")
def reshape(d: Dice) -> Arguments:
    old = d.shape()
    new, cut = d.sample(old, len(old)), d.randint(0, len(old))
    if d.flip():
        new = [math.prod(new[:cut]), *new[cut:]][-5:] if cut else new
    else:
        new = [0 if a == b else b for a, b in zip(old, new, strict=True)]
    if d.flip():
        new[d.axis(len(new))] = -1
    return {"x": fed(*old), "shape": new}


@recipe("reshape_like")
def reshape_like(d: Dice) -> Arguments:
    shapes = [d.shape(1, 2) for _ in range(d.randint(1, 2))]
    spans = [(d.randrange(len(shape)), len(shape), d.flip()) for shape in shapes]
    size = math.prod(n for shape, s in zip(shapes, spans, strict=True) for n in shape[s[0] :])
    return {
        "x": fed(size),
        "ref_tensors": tuple(fed(*shape) for shape in shapes),
        "begins": tuple(constant(begin, "int32") for begin, _, _ in spans),
        "ends": tuple(constant(0 if masked else end, "int32") for _, end, masked in spans),
        "end_masks": tuple(masked for _, _, masked in spans),
    }


@recipe("transpose tile")
def per_axis(d: Dice) -> Arguments:
    rank = d.randint(1, 5)
    perm = [d.spelt(axis, rank) for axis in d.sample(range(rank), rank)]
    return {"x": fed(*d.shape(rank, rank)), "perm": perm, "reps": d.ints(rank, 1, 3)}


@recipe("pad")
def pad(d: Dice) -> Arguments:
    shape, mode = [n + 2 for n in d.shape()], d.maybe(d.pick("constant", "reflect", "replicate"))
    count = d.randint(1, len(shape) if mode in (None, "constant") else min(len(shape), 2))
    return {
        "x": fed(*shape),
        "pad": d.ints(2 * count, 0, 2),
        "mode": mode,
        "constant_val": d.maybe(1),
    }


@recipe("reverse_sequence")
def reverse_sequence(d: Dice) -> Arguments:
    shape = d.shape(2)
    steps, batch = d.sample(range(len(shape)), 2)
    axes = {"seq_axis": steps or None, "batch_axis": batch or None}
    return {"x": fed(*shape), "lengths": fed(shape[batch]), **axes}


@recipe("sliding_windows")
def sliding_windows(d: Dice) -> Arguments:
    shape = d.shape(1, 4)
    axis = d.axis(len(shape))
    window = {"size": d.randint(1, shape[axis]), "stride": d.maybe(d.randint(1, 3))}
    return {"x": fed(*shape), "axis": axis, **window}


@recipe("slice_by_size")
def slice_by_size(d: Dice) -> Arguments:
    shape = d.shape()
    begin = [d.randrange(n) for n in shape]
    size = [d.pick(-1, d.randint(1, n - at)) for n, at in zip(shape, begin, strict=True)]
    begin = [at - n if d.flip(0.2) else at for n, at in zip(shape, begin, strict=True)]
    is_rest = any(at < 0 and n == -1 for at, n in zip(begin, size, strict=True))
    return {
        "x": fed(*shape),
        "begin": begin,
        "size": size,
        "corner": is_rest and "rest from the end",
    }


@recipe("slice_by_index slice_update")
def slice_by_index(d: Dice) -> Arguments:
    shape = d.shape(1, 4)
    begin, end = [d.axis(n) for n in shape], [d.randint(-n, n + 1) for n in shape]
    stride = d.maybe([d.pick(1, 1, 2, 3, -1, -2) for _ in shape])
    from_start, to_end, drops = (d.maybe([d.flip(0.3) for _ in shape]) for _ in range(3))
    sizes = []
    for i, n in enumerate(shape):
        start = None if from_start and from_start[i] else begin[i]
        stop = None if to_end and to_end[i] else end[i]
        if not (drops and drops[i]):
            sizes.append(len(range(n)[start : stop : stride[i] if stride else 1]))
    # coremltools has no consistent answer for a slice that is empty.
    if not all(sizes) or (d.op == "slice_update" and not sizes):
        return slice_by_index(d)
    masks = {"begin_mask": from_start, "end_mask": to_end, "squeeze_mask": drops}
    bounds = {"begin": begin, "end": end, "stride": stride}
    return {"x": fed(*shape), "update": fed(*sizes), **bounds, **masks}


@recipe("gather gather_along_axis gather_nd scatter scatter_along_axis scatter_nd")
def indexing(d: Dice) -> Arguments:
    shape = d.shape(1, 3)
    axis = d.randrange(len(shape))
    batch = d.randint(0, axis) if d.opset >= 16 and d.op in ("gather", "gather_nd") else 0
    if d.op.endswith("along_axis"):
        updates = indices = [*shape[:axis], d.randint(1, 5), *shape[axis + 1 :]]
    elif d.op.endswith("nd"):
        indices = [*shape[:batch], *d.shape(1, 2), axis + 1 - batch]
        updates = indices[:-1] + shape[axis + 1 :]
    else:
        indices = shape[:batch] + (d.shape(0, 2) if d.op == "gather" else d.shape(1, 1))
        updates = shape[:axis] + indices + shape[axis + 1 :]
    return {
        "x": fed(*shape),
        "data": fed(*shape),
        "indices": fed(*indices),
        "updates": fed(*updates),
        "axis": d.spelt(axis, len(shape)) or None,
        "batch_dims": batch or None,
        "mode": d.maybe(d.pick("update", "add", "sub", "mul", "div", "max", "min")),
        "validate_indices": d.maybe(d.flip()),
    }


@recipe("one_hot")
def one_hot(d: Dice) -> Arguments:
    shape = d.shape(1, 4)
    size = {"one_hot_vector_size": d.randint(1, 6), "axis": d.maybe(d.axis(len(shape) + 1))}
    return {"indices": fed(*shape), **size, **(d.maybe({"on_value": 1, "off_value": 0}) or {})}


@recipe("const fill fill_like random_bernoulli random_categorical random_normal random_uniform")
def filling(d: Dice) -> Arguments:
    settings = {"prob": 0.5, "mean": 0, "stddev": 2, "low": 0, "high": 2}
    return {
        "val": ones(*d.shape(0, 2)),
        "shape": d.shape(),
        "ref_tensor": fed(*d.shape()),
        "x": fed(*d.shape()),
        "value": d.maybe(1),
        "mode": d.maybe(d.pick("logits", "probs")),
        "size": d.maybe(d.randint(1, 4)),
        "seed": d.maybe(7),
        **(d.maybe(settings) or {}),
    }


@recipe("range_1d")
def range_1d(d: Dice) -> Arguments:
    start, step = d.randint(-5, 5), d.pick(1, 2, 3, -1, -2, 0.75)
    return {"start": start, "end": start + d.randint(1, 9) * (1 if step > 0 else -1), "step": step}


@recipe("cond while_loop")
def control_flow(d: Dice) -> Arguments:
    shapes = [d.shape(0, 2) for _ in range(d.randint(1, 3))]
    gives = tuple(fed(*shape) for shape in shapes)
    if d.op == "cond":
        return {"pred": fed(), "_true_fn": gives, "_false_fn": gives}
    return {"loop_vars": gives, "_cond": True, "_body": gives}


@recipe("make_list")
def make_list(d: Dice) -> Arguments:
    return {
        "init_length": d.maybe(d.randint(1, 5)),
        "dynamic_length": d.maybe(d.flip()),
        "elem_shape": tuple(constant(d.pick(n, n, "size"), "int32") for n in d.shape(1, 4)),
        "dtype": d.maybe(d.pick("fp16", "fp32", "int32", "bool")),
    }


@recipe("list_gather list_length list_read list_scatter list_write read_state")
def containers(d: Dice) -> Arguments:
    shape, count = d.shape(1, 3), d.randint(1, 4)
    return {
        "ls": fed(4, *shape, kind="list"),
        "input": fed(*shape, kind="state"),
        "index": fed(),
        "indices": fed(count),
        "value": fed(count, *shape) if d.op == "list_scatter" else fed(*shape),
    }


@recipe("classify")
def classify(d: Dice) -> Arguments:
    count = d.randint(2, 5)
    labels = constant([f"class{n}" for n in range(count)])
    classes = Argument(labels.shape, labels.data, labels.dtype, "list")
    return {"probabilities": fed(*d.pick([], [1]), count), "classes": classes}
