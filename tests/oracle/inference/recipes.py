"""Random valid calls. A recipe gives shapes and values; coremltools' domains give the dtypes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from oracle.dice import Dice
from oracle.inference import apple
from oracle.inference.call import Argument, Call, constant

# A tuple is several operands, and any other plain value a constant. None is left out, as is an
# argument that the op lacks in the opset, so that one recipe can serve several. The key "corner"
# sets `Call.corner`.
Arguments = Mapping[str, object]
Recipe = Callable[[Dice], Arguments]

RECIPES: dict[str, Recipe] = {}


def recipe(ops: str) -> Callable[[Recipe], Recipe]:
    def register(make: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(ops.split(), make))
        return make

    return register


def draw(d: Dice) -> Call:
    parameters = apple.parameters(d.op, d.opset)
    arguments: dict[str, list[Argument]] = {}
    groups: defaultdict[str, list[Argument]] = defaultdict(list)
    drawn = RECIPES[d.op](d)
    for name, value in drawn.items():
        if value is not None and name in parameters:
            values = value if isinstance(value, tuple) else (value,)
            arguments[name] = [x if isinstance(x, Argument) else constant(x) for x in values]
            groups[parameters[name].group] += [x for x in arguments[name] if not x.dtype]
    chosen: dict[str, str] = {}
    for name, given in arguments.items():
        group, dtypes = parameters[name].group, parameters[name].dtypes
        if group not in chosen and groups[group]:
            chosen[group] = d.choice([t for t in dtypes if all(x.fits(t) for x in groups[group])])
        given[:] = [replace(x, dtype=x.dtype or chosen[group]) for x in given]
    return Call(d.op, d.opset, arguments, str(drawn.get("corner") or ""))
