"""Puts the calls of one op to both sides, and compares their verdicts and types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oracle.command import Diagnostic, Milane
from oracle.dice import Dice
from oracle.inference import apple, compression, defaults, layers, tensors  # noqa: F401 (recipes)
from oracle.inference.call import DTYPES, Call
from oracle.inference.recipes import RECIPES, draw
from oracle.mil import TensorType, Type, joined
from oracle.report import Report

_CALLS_FOR_EACH_OPSET = 25
_NO_RESULT = TensorType("uint64", (9, 9))  # Declaring it makes milane say what it infers.
_SIZE = re.compile(r"\?|\b\d+\b")


@dataclass(frozen=True)
class Probe:
    # "call" as drawn, "vague" with unknown sizes, "early" an opset before, or a variant.
    claim: str
    call: Call
    verdict: apple.Accepted | str
    # For a variant that hides sizes or values, the types that it has when nothing is hidden.
    revealed: Sequence[Type] = ()


def _hidden(call: Call, d: Dice) -> Call:
    """Makes some sizes of the inputs unknown."""
    return call.changed(
        {
            name: [
                replace(x, shape=tuple(d.pick(n, n, None) for n in x.shape))
                if x.data is None
                else x
                for x in given
            ]
            for name, given in call.arguments.items()
        }
    )


def _variants(call: Call, name: str) -> Iterator[tuple[str, Call]]:
    """Changes to one argument, which its parameter may or may not allow."""
    given, parameters = call.arguments[name], apple.parameters(call.op, call.opset)
    yield f"without {name}", call.changed({name: []})
    if given[0].data is not None and given[0].dtype in DTYPES[:8] and name != "val":
        yield f"fed {name}", call.changed({name: [replace(x, data=None) for x in given]})
    group = [k for k in call.arguments if parameters[k].group == parameters[name].group]
    for names in [[name], group] if group[0] == name and len(group) > 1 else [[name]]:
        for dtype in DTYPES:
            if dtype != given[0].dtype and all(
                x.fits(dtype) for k in names for x in call.arguments[k]
            ):
                changes = {k: [replace(x, dtype=dtype) for x in call.arguments[k]] for k in names}
                yield f"dtype {'+'.join(names)} {dtype}", call.changed(changes)


def _spoilt(call: Call, d: Dice) -> tuple[str, Call]:
    """Changes one size, rank or integer, which mostly makes the call wrong."""
    name = d.choice(sorted(call.arguments))
    first, *rest = call.arguments[name]
    if first.data is None and first.kind == "tensor":
        shape = list(first.shape)
        at = d.randint(0, len(shape))
        shape[at : at + d.randint(0, 1)] = d.ints(d.randint(0, 1), 1, 6)
        first = replace(first, shape=tuple(shape))
    elif first.data is not None and first.dtype == "int32":
        data = first.data.copy()
        data.flat[d.randrange(data.size)] += d.pick(-5, -2, -1, 1, 2, 5)
        first = replace(first, data=data)
    elif first.data is not None and first.shape:
        data = np.concatenate([first.data] * 2, d.axis(first.data.ndim))
        first = replace(first, shape=data.shape, data=data)
    return f"spoilt {name}", call.changed({name: [first, *rest]})


def _probes(op: str, opset: int, report: Report) -> Iterator[Probe]:
    unvaried = {name for name in apple.parameters(op, opset) if not name.startswith("_")}
    accepted = 0
    for number in range(_CALLS_FOR_EACH_OPSET):
        d = Dice(report.seed, op, opset, number)
        call = draw(d)
        verdict = apple.infer(call)
        yield Probe("call", call, verdict)
        if isinstance(verdict, str):
            continue
        accepted += 1
        if opset - 1 in apple.OPSETS:
            early = replace(call, opset=opset - 1)
            yield Probe("early", early, apple.infer(early))
        if not call.corner:
            claim, spoilt = _spoilt(call, d)
            yield Probe(claim, spoilt, apple.infer(spoilt))
        # Its objections to unknown sizes come from its own limits, so they prove nothing.
        vague = _hidden(call, d)
        if isinstance(vague_verdict := apple.infer(vague), apple.Accepted):
            yield Probe("vague", vague, vague_verdict, verdict.types)
        for name in () if call.corner else sorted(unvaried & set(call.arguments)):
            unvaried.remove(name)
            for claim, variant in _variants(call, name):
                revealed = verdict.types if claim.startswith("fed") else ()
                yield Probe(claim, variant, apple.infer(variant), revealed)
    if accepted < _CALLS_FOR_EACH_OPSET // 5:
        report.mismatch(op, "coverage", f"coremltools accepts {accepted} calls in ios{opset}")
    if unvaried:
        report.mismatch(op, "coverage", f"no accepted call in ios{opset} has {joined(unvaried)}")


def _agrees(found: str, expected: Type, revealed: Type) -> bool:
    """milane may know a size that coremltools does not, if it is the true one."""
    if _SIZE.sub("", found) != _SIZE.sub("", str(expected)):
        return False
    sizes = zip(*(_SIZE.findall(str(t)) for t in (found, expected, revealed)), strict=False)
    return found == str(expected) or all(a == b or (b == "?" and a == c) for a, b, c in sizes)


def _fits(found: str, revealed: Type) -> bool:
    """Each size is the true one, or unknown."""
    sizes = zip(_SIZE.findall(found), _SIZE.findall(str(revealed)), strict=True)
    is_alike = _SIZE.sub("", found) == _SIZE.sub("", str(revealed))
    return is_alike and all(size in ("?", true) for size, true in sizes)


def _problem(probe: Probe, declared: list[Diagnostic], asked: list[Diagnostic]) -> str | None:
    """The errors are for the call with coremltools' result types, and with impossible ones."""
    if isinstance(probe.verdict, str):
        if all(error.code in ("result-type", "result-count") for error in asked):
            return f"only coremltools rejects it: {probe.verdict}"
        return None
    if objections := [error.text for error in asked if error.code != "result-type"]:
        # coremltools lets most nonsense through, so only its objections count for a spoilt call.
        is_spoilt = probe.claim.startswith("spoilt")
        return None if is_spoilt else f"only milane rejects it: {objections[0]}"
    expected = probe.verdict.types
    found = [error.text.partition(" gives ")[2].partition(" [result-type]")[0] for error in asked]
    if not found:
        return "milane infers nothing"
    if len(found) == len(expected) and all(
        map(_agrees, found, expected, probe.revealed or expected)
    ):
        return f"milane rejects the right types: {declared[0].text}" if declared else None
    is_true = len(found) == len(probe.revealed) and all(map(_fits, found, probe.revealed))
    return (
        f"milane infers {joined(found)},{' which fits what is hidden,' * is_true} "
        f"and coremltools {joined(expected)}, which milane {'rejects' if declared else 'accepts'}"
    )


def _compare_defaults(probes: Sequence[Probe], report: Report) -> None:
    seen = set()
    for probe in probes:
        op, opset = probe.call.op, probe.call.opset
        for name, value in () if isinstance(probe.verdict, str) else probe.verdict.defaults.items():
            if name not in seen:
                seen.add(name)
                report.count(op, "defaults")
                stated = defaults.documented(op, opset).get(name, "missing")
                if not defaults.describes(stated, value):
                    report.mismatch(op, f"default {name}", f"{stated}, not {value}, in ios{opset}")


def compare(op: str, milane: Milane, report: Report) -> None:
    if op not in RECIPES:
        report.mismatch(op, "coverage", "coremltools defines it, but no recipe draws calls of it")
        return
    for opset in apple.OPSETS:
        if not apple.parameters(op, opset):
            continue
        probes = list(_probes(op, opset, report))
        # A wrong number of results would stop milane before it looks at a rejected call.
        known = [p.verdict.types for p in probes if isinstance(p.verdict, apple.Accepted)]
        types = [known[0] if isinstance(p.verdict, str) else p.verdict.types for p in probes]
        right = [p.call.function(t) for p, t in zip(probes, types, strict=True)]
        wrong = [p.call.function([_NO_RESULT] * len(t)) for p, t in zip(probes, types, strict=True)]
        rows = zip(probes, right, milane.check(right), milane.check(wrong), strict=True)
        for probe, function, declared, asked in rows:
            report.count(op, "calls" if probe.claim in ("call", "vague") else "signatures")
            report.count(op, "wrong types", isinstance(probe.verdict, apple.Accepted))
            if problem := _problem(probe, declared, asked):
                corner = f" ({probe.call.corner})" if probe.call.corner else ""
                claim = f"{probe.claim}{corner} in ios{probe.call.opset}"
                report.mismatch(op, claim, problem, function)
        _compare_defaults(probes, report)
