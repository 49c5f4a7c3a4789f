"""rnn, gru and lstm, through torch.nn's layers."""

import torch
from torch.nn import functional

from oracle.numerics.case import Case, Fed, Tensor, TensorDice

# For each of PyTorch's gates, its place among MIL's.
_GATES = {"rnn": [0], "gru": [0, 2, 1], "lstm": [0, 1, 3, 2]}


def _load(d: TensorDice, layer: torch.nn.Module, name: str, is_zero: bool = False) -> Tensor:
    """Fills one of the layer's weights, and gives it in MIL's order of gates."""
    target = getattr(layer, name).data
    if is_zero:
        target.zero_()
        return None
    weight = d.tensor(*target.shape, least=-0.7, most=0.7)
    gates = weight.chunk(len(_GATES[d.op]))
    target.copy_(torch.cat([gates[place] for place in _GATES[d.op]]))
    return weight


def _weights(d: TensorDice, layer: torch.nn.Module, is_back: bool) -> dict[str, object]:
    theirs, ours = ("_l0_reverse", "_back") if is_back else ("_l0", "")
    weights = {name + ours: _load(d, layer, name + theirs) for name in ("weight_ih", "weight_hh")}
    has_two_biases = d.op == "gru" and d.opset >= 18 and d.flip(0.7)
    outer = _load(d, layer, "bias_ih" + theirs, is_zero=d.flip(0.3))
    inner = _load(d, layer, "bias_hh" + theirs, is_zero=not has_two_biases)
    if has_two_biases:
        return weights | {"input_bias": outer, "bias": inner, "reset_after": True}
    return weights | {"bias" + ours: outer}


def _reset_first(layer: torch.nn.Module, x: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
    """Without `reset_after`, Core ML resets the state before its product, which nn.GRU cannot."""
    reset, update, output = layer.weight_hh_l0.chunk(3)
    states = [first[0]]
    for step in functional.linear(x, layer.weight_ih_l0, layer.bias_ih_l0):
        h, (r, z, o) = states[-1], step.chunk(3, 1)
        candidate = torch.tanh(o + (torch.sigmoid(r + h @ reset.T) * h) @ output.T)
        states.append(torch.lerp(candidate, h, torch.sigmoid(z + h @ update.T)))
    return torch.stack(states[1:]), states[-1][None]


def recurrent(d: TensorDice) -> Case:
    steps, batch, features, hidden = d.ints(4, 1, 6)
    direction = d.maybe(d.choice(["forward", "reverse"] + ["bidirectional"] * 2 * (d.op == "lstm")))
    is_both = direction == "bidirectional"
    activation = d.maybe(d.pick("tanh", "relu")) if d.op == "rnn" else None
    options = {"nonlinearity": activation} if activation else {}
    layer = getattr(torch.nn, d.op.upper())(features, hidden, bidirectional=is_both, **options)
    layer.double().requires_grad_(False)

    x = d.tensor(steps, batch, features)
    names = ["initial_h", "initial_c"] if d.op == "lstm" else ["initial_h"]
    states = {name: d.tensor(1 + is_both, batch, hidden) for name in names}
    every_step = d.maybe(d.flip(0.8))
    arguments = {name: Fed(torch.cat(list(state), 1)) for name, state in states.items()} | {
        "x": Fed(x),
        "direction": direction,
        "output_sequence": every_step,
        "activation": activation,
        **_weights(d, layer, is_back=False),
        **(_weights(d, layer, is_back=True) if is_both else {}),
    }

    # A reversed layer gives its sequence in the order of its steps.
    first = tuple(states.values()) if d.op == "lstm" else states["initial_h"]
    ordered = x.flip(0) if direction == "reverse" else x
    if d.op == "gru" and "reset_after" not in arguments:
        sequence, last = _reset_first(layer, ordered, first)
    else:
        sequence, last = layer(ordered, first)
    finals = [torch.cat(list(state), 1) for state in (last if d.op == "lstm" else [last])]
    return Case(arguments, [sequence if every_step else finals[0][None], *finals])
