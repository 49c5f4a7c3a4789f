"""Sampling at given points, through grid_sample."""

import torch
from torch.nn import functional

from oracle.numerics.case import Case, Fed, TensorDice

# PyTorch's mode, and the `align_corners` that puts its mirror where MIL has it.
_PADDING = {
    "constant": ("zeros", False),
    "border": ("border", False),
    "reflection": ("reflection", True),
    "symmetric": ("reflection", False),
}
_RANGES = {
    "unnormalized": (-9, 15),
    "normalized_minus_one_to_one": (-3, 3),
    "normalized_zero_to_one": (-1, 2),
}


def resample(d: TensorDice) -> Case:
    x = d.tensor(*d.ints(2, 1, 3), *d.ints(2, 2, 7))
    method, aligns, value = d.pick("bilinear", "nearest"), d.flip(), d.pick(0.0, d.real(-2, 2))
    padding, units = d.choice(list(_PADDING)), d.choice(list(_RANGES))
    least, most = _RANGES[units]
    points = d.tensor(len(x), *d.ints(2, 1, 5), 2, least=least, most=most)

    sizes = torch.tensor([x.shape[3], x.shape[2]])
    pixels = points
    if units != "unnormalized":
        unit = points if units == "normalized_zero_to_one" else (points + 1) / 2
        pixels = unit * (sizes - 1) if aligns else unit * sizes - 0.5
    if method == "nearest" and ((pixels % 1 - 0.5).abs() < 1e-4).any():
        return resample(d)  # Apple does not say which way a tie goes.

    mode, corners = _PADDING[padding]
    grid = 2 * pixels / (sizes - 1) - 1 if corners else (2 * pixels + 1) / sizes - 1
    arguments = {
        "x": Fed(x),
        "coordinates": Fed(points, "fp32" if d.opset == 15 else None),
        "sampling_mode": method,
        "padding_mode": padding,
        "padding_value": value,
        "coordinates_mode": units,
        "align_corners": aligns,
    }
    return Case(arguments, [functional.grid_sample(x - value, grid, method, mode, corners) + value])


def affine(d: TensorDice) -> Case:
    x, (height, width) = d.tensor(*d.ints(2, 1, 3), *d.ints(2, 2, 7)), d.ints(2, 2, 8)
    matrix = d.tensor(d.pick(1, len(x)), 6)
    each = matrix.reshape(-1, 2, 3).expand(len(x), 2, 3)
    grid = functional.affine_grid(each, [*x.shape[:2], height, width], align_corners=True)
    arguments = {
        "x": Fed(x),
        "transform_matrix": Fed(matrix),
        "output_height": height,
        "output_width": width,
        "sampling_mode": "bilinear",
        "padding_mode": "constant",
        "padding_value": 0.0,
        "coordinates_mode": "normalized_minus_one_to_one",
        "align_corners": True,
    }
    return Case(arguments, [functional.grid_sample(x, grid, align_corners=True)])


def crop_resize(d: TensorDice) -> Case:
    """With the corners of the result on those of the box, as an affine grid has them."""
    x, (height, width) = d.tensor(*d.ints(2, 1, 3), *d.ints(2, 2, 7)), d.ints(2, 2, 6)
    count, is_normalized = d.randint(1, 3), d.flip()
    extent = 1 if is_normalized else torch.tensor(x.shape[2:]) - 1
    centre = d.exact(d.tensor(count, 2, least=0.3, most=0.7) * extent)
    size = d.exact(d.tensor(count, 2, least=0.1, most=0.55) * extent)
    form, order = d.pick("CORNERS", "CENTER_SIZE"), d.pick("HEIGHT_FIRST", "WIDTH_FIRST")
    pairs = [centre, size]
    if form == "CORNERS":
        pairs = [d.exact(centre - size / 2), d.exact(centre + size / 2)]
        centre, size = (pairs[0] + pairs[1]) / 2, pairs[1] - pairs[0]
    boxes = torch.cat([pair.flip(1) if order == "WIDTH_FIRST" else pair for pair in pairs], 1)

    scale, shift = (size / extent).flip(1), (2 * centre / extent - 1).flip(1)
    matrices = torch.cat([torch.diag_embed(scale), shift[..., None]], 2)
    grid = functional.affine_grid(matrices, [count, 1, height, width], align_corners=True)
    crops = [functional.grid_sample(i.expand(count, *i.shape), grid, align_corners=True) for i in x]
    arguments = {
        "x": Fed(x),
        "target_height": height,
        "target_width": width,
        "normalized_coordinates": is_normalized,
        "box_coordinate_mode": f"{form}_{order}",
        "sampling_mode": d.pick("STRICT_ALIGN_CORNERS", "ALIGN_CORNERS"),
    }
    if d.opset < 17:
        roi = Fed(boxes.reshape(count, 1, 4, 1, 1))
        return Case(arguments | {"roi": roi}, [torch.stack(crops, 1)])
    images = d.ints(count, 0, len(x) - 1)
    y = torch.stack([crops[image][box] for box, image in enumerate(images)])
    return Case(arguments | {"boxes": Fed(boxes), "box_indices": images}, [y])
