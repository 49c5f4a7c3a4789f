"""What coremltools says about an op, and about a call of it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest import mock

import numpy as np

from oracle import mil
from oracle.inference.call import Argument, Call

logging.disable(logging.WARNING)  # Importing it warns of every Mac library that is missing.

import coremltools  # noqa: E402
from coremltools.converters.mil import mil as ct  # noqa: E402
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry  # noqa: E402

OPSETS = {n: getattr(coremltools.target, f"iOS{n}") for n in (15, 16, 17, 18)}
OPS = sorted(name for name in SSAOpRegistry.core_ops if not name.startswith("_"))


@dataclass(frozen=True)
class Parameter:
    group: str  # Parameters of one group share an element type.
    dtypes: Sequence[str]


@dataclass(frozen=True)
class Accepted:
    types: Sequence[mil.Type]
    defaults: Mapping[str, mil.Array]


@cache
def parameters(op: str, opset: int) -> dict[str, Parameter]:
    """Empty if the opset lacks the op."""
    definition = SSAOpRegistry.core_ops[op].get(OPSETS[opset])
    found = {}
    for name, spec in definition.input_spec.input_types.items() if definition else ():
        group, domain = "T", definition.type_domains.get("T", ())
        if hasattr(spec, "type_domain"):
            group = spec.type_domain_id or name
            domain = definition.type_domains.get(spec.type_domain_id, spec.type_domain)
        if name == "_cond":
            group, domain = name, [ct.types.bool]
        if name != "_existing_blocks":
            found[name] = Parameter(group, [_name(t) for t in domain] or ["fp16", "fp32", "int32"])
    return found


def infer(call: Call) -> Accepted | str:
    """The types of the results and the defaults that were filled in, or else the objection."""
    definition = SSAOpRegistry.core_ops[call.op].get(OPSETS[call.opset])
    if definition is None:
        return "the opset lacks the op"
    specs = definition.input_spec.input_types
    with ct.Function({}, OPSETS[call.opset]):
        given: dict[str, Any] = {}
        for name, arguments in call.arguments.items():
            if name == "val":
                given[name] = _value(arguments[0])
            elif name.startswith("_"):
                given[name] = lambda *_, gives=arguments: _copies(gives)
            else:
                values = [_variable(argument) for argument in arguments]
                given[name] = (
                    values if isinstance(specs.get(name), ct.TupleInputType) else values[0]
                )
        try:
            with _without_folding(definition), np.errstate(all="ignore"):
                results = getattr(ct.Builder, call.op)(**given)
        except Exception as error:  # It objects with exceptions of many classes.
            return f"{type(error).__name__}: {error}"
    results = results if isinstance(results, list | tuple) else [results]
    if not results:
        return "the call has no results"
    filled = results[0].op.inputs.items()
    defaults = {name: np.asarray(value.val) for name, value in filled if name not in given}
    return Accepted([_type(result.sym_type) for result in results], defaults)


def _without_folding(definition: Any) -> Any:
    """Its folder fails on some calls whose types are right."""
    fold = definition.value_inference if definition.__name__ == "const" else lambda _: None
    return mock.patch.object(definition, "value_inference", fold)


def _copies(arguments: Sequence[Argument]) -> Any:
    copies = tuple(ct.Builder.identity(x=_variable(argument)) for argument in arguments)
    return copies if len(copies) > 1 else copies[0]


def _value(argument: Argument) -> Any:
    if argument.kind == "list":
        return ct.mil_list(argument.array.tolist())
    if argument.dtype == "string":
        return argument.array.item()
    return argument.array.astype(ct.types.nptype_from_builtin(_builtin(argument.dtype)))[()]


def _variable(argument: Argument) -> Any:
    if argument.data is not None:
        return ct.Builder.const(val=_value(argument))
    shape = [ct.get_new_symbol() if size is None else size for size in argument.shape]
    dtype = _builtin(argument.dtype)
    if argument.kind == "list":
        element = ct.types.tensor(dtype, shape[1:])
        variable = ct.ListVar("fed", elem_type=element, init_length=argument.shape[0])
    else:
        type_ = ct.types.tensor(dtype, shape) if shape else dtype
        variable = ct.Var("fed", ct.types.state(type_) if argument.kind == "state" else type_)
    return variable


def _builtin(dtype: str) -> Any:
    return ct.types.string_to_builtin(dtype)


def _name(builtin: Any) -> str:
    name = str(ct.types.builtin_to_string(builtin))
    return "string" if name == "str" else name


def _tensor(type_: Any) -> mil.TensorType:
    if not ct.types.is_tensor(type_):
        return mil.TensorType(_name(type_))
    return mil.TensorType(_name(type_.get_primitive()), tuple(map(_size, type_.get_shape())))


def _size(size: Any) -> int | None:
    return None if size is None or getattr(size, "free_symbols", None) else int(size)


def _type(type_: Any) -> mil.Type:
    if ct.types.is_list(type_):
        return mil.ListType(_tensor(type_.T[0]), _size(type_.T[1]))
    if ct.types.is_dict(type_):
        return mil.DictType(_tensor(type_.T[0]), _tensor(type_.T[1]))
    return _tensor(type_)
