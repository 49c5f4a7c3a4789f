"""Every place where milane is meant to differ from coremltools, and why."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    ops: str  # Names, separated by spaces.
    claim: str  # A pattern for the whole claim, as the report would print it, less its opset.
    found: str  # A pattern for the start of what was found.
    reason: str

    def covers(self, op: str, claim: str, found: str) -> bool:
        is_claim = re.fullmatch(rf"({self.claim})( in ios\d+)?", claim)
        return op in self.ops.split() and bool(is_claim and re.match(self.found, found))


_MILANE_REJECTS = "only milane rejects it: .*"
_APPLE_REJECTS = "only coremltools rejects it: .*"
_TYPES_DIFFER = "milane infers .*, and coremltools"
_MILANE_IS_TRUE = "milane infers .*, which fits what is hidden, and coremltools"
_BOTH_PASS = _MILANE_IS_TRUE + ".*, which milane accepts$"

_WRONG_TYPES = (
    Difference(
        "crop_resize",
        r"\w+ \(five columns\)",
        _TYPES_DIFFER,
        "A box that names its image gives one crop, as documented; coremltools counts every image.",
    ),
    Difference(
        "matmul",
        r"\w+ \(vector\)|spoilt (x|y)",
        f"{_TYPES_DIFFER}|{_APPLE_REJECTS}IndexError",
        "Vectors are documented to act as in numpy. coremltools drops the first axis in place of "
        "the one it added to `x`, and fails on a vector `y`.",
    ),
    Difference(
        "select",
        r"\w+ \(wide cond\)|spoilt \w+",
        _TYPES_DIFFER,
        "All three operands are documented to broadcast; coremltools leaves out `cond`.",
    ),
    Difference(
        "slice_by_size",
        r"\w+ \(rest from the end\)|spoilt (begin|size)",
        _TYPES_DIFFER,
        "coremltools subtracts a negative `begin` as it stands, so the slice outgrows `x`.",
    ),
    Difference(
        "slice_by_index",
        r"(without|spoilt) \w+",
        r"milane infers [^>]*\b0\b",
        "coremltools takes any slice of an axis of size 1, even an empty one, to have size 1.",
    ),
    Difference(
        "range_1d",
        r"spoilt \w+",
        r"milane infers tensor<\w+, \[0\]>, and coremltools tensor<\w+, \[-",
        "A step away from `end` gives nothing, as in numpy; coremltools gives a negative size.",
    ),
    Difference(
        "reshape",
        "vague",
        _MILANE_IS_TRUE + r" .*\b0\b",
        "A 0 keeps the size of `x`; coremltools reads it as empty once any size is unknown.",
    ),
)

_UNKNOWN_SIZES = (
    Difference(
        "cond while_loop",
        "vague",
        _BOTH_PASS,
        "Either branch, or any turn, may give the result; coremltools looks only at the first.",
    ),
    Difference("crop_resize", "vague", _BOTH_PASS, "coremltools assumes boxes of four columns."),
    Difference("select", "vague", _BOTH_PASS, "coremltools assumes that `cond` widens nothing."),
    Difference(
        "slice_by_index",
        "vague|fed begin|fed end",
        _BOTH_PASS,
        "coremltools assumes that a slice of at most one element is not empty.",
    ),
    Difference(
        "squeeze",
        "vague",
        "milane infers nothing$",
        "The rank depends on whether an unknown size is 1, so milane checks it during the run.",
    ),
)

_UNCHECKED = (
    Difference(
        "concat einsum make_list reshape_like stack list_gather list_length list_read read_state",
        r"dtype (values|elem_shape|ref_tensors|ls|input) \w+",
        _MILANE_REJECTS + r"\[argument-type\]",
        "coremltools does not check the element type of a tuple, a list or a state.",
    ),
    Difference(
        "reshape_like",
        "fed (begins|ends|end_masks)",
        _MILANE_REJECTS + r"\[not-constant\]",
        "They are documented as constants, which coremltools does not check in a tuple.",
    ),
    Difference(
        "conv_transpose",
        r"without \w+",
        _MILANE_REJECTS + "'output_shape' must",
        "coremltools takes any `output_shape`, even one that no convolution turns into `x`.",
    ),
    Difference(
        "gather",
        "without axis",
        _MILANE_REJECTS + "'batch_dims' must",
        "coremltools lets `axis` be one of the batch axes, which has no meaning.",
    ),
    Difference(
        "lstm",
        "without direction",
        _MILANE_REJECTS + "'initial_h' has shape",
        "coremltools does not check the shapes of the initial states.",
    ),
    Difference(
        "reverse_sequence",
        "without (batch_axis|seq_axis)",
        _MILANE_REJECTS + "('lengths' has shape|must differ)",
        "coremltools checks neither the axes nor the number of lengths.",
    ),
    Difference(
        "upsample_bilinear",
        "without align_corners",
        _MILANE_REJECTS + "at most one of",
        "The two flags are documented to exclude each other, which coremltools does not check.",
    ),
)

_REFUSED = (
    Difference(
        "conv_transpose",
        "fed bias",
        _APPLE_REJECTS + "AttributeError",
        "From ios17 `bias` need not be constant, but coremltools still reads its value.",
    ),
    Difference(
        "cumsum",
        r"\w+ \(axis below -1\)|spoilt axis",
        _APPLE_REJECTS + "axis should be in the range",
        "coremltools' range starts at -1 for this op alone, which its documentation does not say.",
    ),
    Difference(
        "layer_norm",
        r"\w+ \((no axes|beta alone)\)|without (axes|gamma)",
        _APPLE_REJECTS + r"(Cannot add const range|AttributeError)",
        "coremltools fails on its own default for `axes`, and checks `beta` by reading `gamma`.",
    ),
    Difference(
        "one_hot random_normal random_uniform",
        r"without \w+",
        _APPLE_REJECTS + "(must have same input types|Incompatible primitive types)",
        "A default takes its partner's element type; in coremltools it has a fixed one.",
    ),
    Difference(
        "slice_by_index slice_update",
        r"(without|spoilt) \w+",
        _APPLE_REJECTS + "unsupported values in for dimension",
        "Bounds that cross give an empty slice, as in numpy; coremltools refuses only some.",
    ),
)

_BY_DESIGN = (
    Difference(
        "classify",
        ".*",
        _MILANE_REJECTS + r"\[unknown-op\]",
        "Apple's compiler moves it into the model's metadata, so no MIL text has it.",
    ),
    Difference(
        "constexpr_lut_to_sparse constexpr_sparse_blockwise_shift_scale constexpr_sparse_to_dense",
        r"spoilt \w+",
        _APPLE_REJECTS + "Number of (1s|set bits) in mask",
        "Inference reads no weights, so milane counts a mask's bits when it expands the constant.",
    ),
    Difference(
        "crop_resize",
        "default box_indices",
        r"optional, not \[0( 1( 2( 3( 4)?)?)?)?\]",
        "It means the same, but cannot be written down while the number of boxes is unknown.",
    ),
    Difference(
        "matmul",
        ".*",
        _APPLE_REJECTS + "when x and y are both const",
        "Folding can make both operands of a valid mixed product constant.",
    ),
    Difference(
        "topk",
        ".*",
        _APPLE_REJECTS + '"output_indices_dtype" can only be set',
        'milane takes a default that is written out, here "int32", as if it were left out.',
    ),
)

DIFFERENCES = (*_WRONG_TYPES, *_UNKNOWN_SIZES, *_UNCHECKED, *_REFUSED, *_BY_DESIGN)
