"""Recipes for the layers of a network, and for ops on images."""

from oracle.dice import Dice
from oracle.inference.call import fed, ones
from oracle.inference.recipes import Arguments, recipe
from oracle.inference.tensors import broadcast


@recipe("conv conv_quantized conv_transpose avg_pool l2_pool max_pool")
def sliding(d: Dice) -> Arguments:
    rank, groups = d.randint(1, 2 if d.op == "l2_pool" else 3), d.maybe(d.randint(1, 3))
    (inputs, outputs), taps, count = d.ints(2, 1, 3), d.ints(rank, 1, 3), groups or 1
    pad_type, sizes = d.pad_type(), d.ints(rank, 5, 12)
    ceil = rank < 3 and not pad_type.startswith("same") and d.flip()
    pad = d.ints(2 * rank, 0, 2)
    weight = [count * outputs, inputs]
    if d.op == "conv_transpose":
        weight, pad_type = [count * inputs, outputs], pad_type.removesuffix("_lower")
    elif d.op.endswith("pool") and ceil:
        pad[1::2] = pad[::2]
    strides, dilations = d.maybe(d.ints(rank, 1, 3)), d.maybe(d.ints(rank, 1, 2))
    stated = [
        2,
        count * outputs,
        *(n * s for n, s in zip(sizes, strides or [1] * rank, strict=True)),
    ]
    return {
        "x": fed(2, count * inputs, *sizes),
        "weight": ones(*weight, *taps),
        "bias": d.maybe(ones(count * outputs)),
        "kernel_sizes": taps,
        "strides": strides,
        "dilations": dilations,
        "groups": groups,
        "pad_type": None if pad_type == "valid" and d.op.startswith("conv") else pad_type,
        "pad": pad if pad_type == "custom" else None,
        "output_shape": d.maybe(stated) if pad_type == "same" else None,
        "ceil_mode": ceil or None,
        "exclude_padding_from_average": d.maybe(d.flip()),
        "quantization_type": "linear",
        "nbits": d.maybe(8),
        "quant_scale": 2,
        "quant_bias": 1,
    }


@recipe("batch_norm instance_norm l2_norm local_response_norm prelu softplus_parametric")
def per_channel(d: Dice) -> Arguments:
    shape = d.shape(3, 4 if d.op in ("instance_norm", "local_response_norm") else 5)
    x, vector = fed(*shape), ones(shape[1])
    if d.op == "local_response_norm":
        return {"x": x, "size": d.randint(1, 4), **{k: d.maybe(2) for k in ("alpha", "beta", "k")}}
    beta = vector if d.op == "softplus_parametric" else d.maybe(vector)
    scaling = {"alpha": vector, "gamma": d.maybe(vector), "beta": beta}
    return {"x": x, "mean": vector, "variance": vector, "epsilon": d.maybe(0.5), **scaling}


@recipe("layer_norm")
def layer_norm(d: Dice) -> Arguments:
    shape = d.shape(1, 4)
    axes = d.maybe(d.axes(len(shape)))
    each = ones(*(shape[axis] for axis in axes or range(len(shape))))
    scaling = {"gamma": d.maybe(each), "beta": d.maybe(each), "epsilon": d.maybe(0.5)}
    corner = (not axes and "no axes") or (scaling["beta"] and not scaling["gamma"] and "beta alone")
    return {"x": fed(*shape), "axes": axes, "corner": corner, **scaling}


@recipe("linear")
def linear(d: Dice) -> Arguments:
    shape, outputs = d.shape(1, 3), d.randint(1, 5)
    return {"x": fed(*shape), "weight": ones(outputs, shape[-1]), "bias": d.maybe(ones(outputs))}


@recipe("matmul")
def matmul(d: Dice) -> Arguments:
    batch, inner = d.shape(0, 3), d.randint(1, 5)
    arguments: dict[str, object] = {}
    for name, matrix in (("x", [d.randint(1, 5), inner]), ("y", [inner, d.randint(1, 5)])):
        make = d.pick(fed, fed, ones)
        if d.flip(0.1):
            arguments[name] = make(inner)
            arguments["corner"] = "vector"
        else:
            flips = arguments[f"transpose_{name}"] = d.maybe(d.flip())
            arguments[name] = make(*broadcast(d, batch), *matrix[:: -1 if flips else 1])
    return arguments


@recipe("einsum")
def einsum(d: Dice) -> Arguments:
    batch, (c, h, w, u) = d.shape(0, 1), d.ints(4, 1, 5)
    dtype = d.pick("fp16", "fp32")
    values = (fed(*batch, c, h, w, dtype=dtype), fed(*batch, w, h, u, dtype=dtype))
    return {"values": values, "equation": "nchw,nwhu->nchu" if batch else "chw,whu->chu"}


@recipe("scaled_dot_product_attention")
def attention(d: Dice) -> Arguments:
    batch, (queries, keys, features, values) = d.shape(1, 3), d.ints(4, 1, 5)
    return {
        "query": fed(*batch, queries, features),
        "key": fed(*batch, keys, features),
        "value": fed(*batch, keys, values),
        "attn_mask": d.maybe(fed(*broadcast(d, batch), queries, keys)),
    }


@recipe("rnn gru lstm")
def recurrent(d: Dice) -> Arguments:
    (steps, batch, features, hidden), gates = d.ints(4, 1, 4), {"rnn": 1, "gru": 3, "lstm": 4}[d.op]
    direction = d.maybe(d.pick("forward", "reverse", *["bidirectional"] * 2 * (d.op == "lstm")))
    sides = ["", "_back"] if direction == "bidirectional" else [""]
    state = fed(batch, hidden * len(sides))
    arguments: dict[str, object] = {
        "x": fed(steps, batch, features),
        "initial_h": state,
        "initial_c": state,
        "direction": direction,
        "output_sequence": d.maybe(d.flip()),
        "clip": d.maybe(2),
        **(d.maybe({"reset_after": True, "input_bias": ones(gates * hidden)}) or {}),
    }
    for name in ("activation", "cell_activation", "recurrent_activation"):
        arguments[name] = d.maybe(d.pick("tanh", "sigmoid", "relu"))
    for side in sides:
        arguments["weight_ih" + side] = ones(gates * hidden, features)
        arguments["weight_hh" + side] = ones(gates * hidden, hidden)
        arguments["bias" + side] = d.maybe(ones(gates * hidden))
        arguments["peephole" + side] = d.maybe(ones(3 * hidden))
    return arguments


@recipe("depth_to_space pixel_shuffle space_to_depth pixel_unshuffle batch_to_space space_to_batch")
def image_blocks(d: Dice) -> Arguments:
    (n, c, h, w), (side, other) = d.ints(4, 2, 4), d.ints(2, 2, 3)
    edges = [d.ints(2, 0, 1), d.ints(2, 0, 1)]
    shape = [n, c * side * side, h * side, w * side]
    if d.op == "batch_to_space":
        shape = [n * side * other, c, h, w]
    elif d.op == "space_to_batch":
        shape = [n, c, h * side - sum(edges[0]), w * other - sum(edges[1])]
    factors = dict.fromkeys(("block_size", "upscale_factor", "downscale_factor"), side)
    return {
        "x": fed(*shape),
        "block_shape": [side, other],
        "crops": edges,
        "paddings": edges,
        **factors,
    }


def _grid(d: Dice) -> str | None:
    corners = ("STRICT_ALIGN", "ALIGN", "OFFSET", "UNALIGN")
    return d.maybe(d.pick("DEFAULT", *(f"{name}_CORNERS" for name in corners)))


@recipe("""crop resize resize_bilinear resize_nearest_neighbor upsample_bilinear
    upsample_nearest_neighbor""")
def resizing(d: Dice) -> Arguments:
    count, aligns = d.randint(1, 3), d.maybe(d.flip())
    sizes = [n if d.op.endswith("neighbor") else d.maybe(n) for n in d.ints(2, 1, 9)]
    scales = {f"scale_factor_{side}": d.pick(1, 2, 3, 1.5, 2.25) for side in ("height", "width")}
    return {
        "x": fed(*d.shape(1, 3), *d.ints(2, 5, 9)),
        "crop_height": d.ints(2, 0, 2),
        "crop_width": d.ints(2, 0, 2),
        "shape": d.ints(count, 0, 9),
        "resized_dims": count,
        "interpolation_mode": d.maybe(d.pick("LINEAR", "NEAREST_NEIGHBOR")),
        "sampling_mode": _grid(d),
        "target_size_height": sizes[0],
        "target_size_width": sizes[1],
        "align_corners": aligns,
        "half_pixel_centers": d.maybe(aligns is False),
        **(d.maybe(scales) or {}),
    }


@recipe("affine resample")
def warping(d: Dice) -> Arguments:
    shape, (height, width), is_free = d.shape(4, 4), d.ints(2, 1, 6), d.op == "resample"
    units = ["unnormalized", "normalized_zero_to_one"] * is_free
    return {
        "x": fed(*shape),
        "transform_matrix": fed(d.pick(1, shape[0]), 6),
        "coordinates": fed(shape[0], height, width, 2),
        "output_height": height,
        "output_width": width,
        "sampling_mode": d.pick("bilinear", *["nearest"] * is_free),
        "padding_mode": d.pick("constant", *["border", "reflection", "symmetric"] * is_free),
        "padding_value": 0,
        "coordinates_mode": d.pick("normalized_minus_one_to_one", *units),
        "align_corners": not is_free or d.flip(),
    }


@recipe("crop_resize")
def crop_resize(d: Dice) -> Arguments:
    shape, indices = d.shape(4, 4), d.maybe(fed(d.randint(1, 4)))
    form = d.pick("CORNERS", "CENTER_SIZE") + d.pick("_HEIGHT_FIRST", "_WIDTH_FIRST")
    columns = d.pick(4, 4, 5)
    return {
        "corner": d.opset < 17 and columns == 5 and "five columns",
        "x": fed(*shape),
        "roi": fed(d.randint(1, 4), 1, columns, 1, 1),
        "boxes": fed((indices and indices.shape[0]) or shape[0], 4),
        "box_indices": indices,
        "target_height": d.maybe(d.randint(1, 6)),
        "target_width": d.maybe(d.randint(1, 6)),
        "normalized_coordinates": d.maybe(d.flip()),
        "spatial_scale": d.maybe(0.5),
        "box_coordinate_mode": d.maybe(form),
        "sampling_mode": _grid(d),
        "pad_value": d.maybe(1),
    }


@recipe("non_maximum_suppression")
def non_maximum_suppression(d: Dice) -> Arguments:
    (batch, boxes, classes), order = d.ints(3, 1, 6), 1 if d.opset < 17 else -1
    return {
        "boxes": fed(batch, *[boxes, 4][::order]),
        "scores": fed(batch, *[boxes, classes][::order]),
        "iou_threshold": 0.5,
        "score_threshold": 0.25,
        "max_boxes": d.randint(1, 8),
        "per_class_suppression": d.maybe(d.flip()),
    }
