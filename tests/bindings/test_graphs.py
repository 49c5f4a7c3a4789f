"""The builder, and its errors."""

import inspect
import pickle

import numpy as np
import pytest

import milane
from milane import ops


def run(graph, **inputs):
    return milane.open(graph, device="cpu").run(inputs)


def test_operators_and_subscripts_agree_with_numpy():
    def formula(x):
        return (np.arange(3) * 2.0 - x[..., ::-1] / np.float32(4) + (-x)[1, 1:2] ** 2) @ np.ones(
            (3, 2)
        )

    g = milane.Graph()
    x = g.input("x", np.float32, (2, 3))
    g.output("y", formula(x))
    g.output("mask", (x > 1) & ~(x == 4))
    given = np.arange(6, dtype=np.float32).reshape(2, 3)
    outputs = run(g, x=given)
    np.testing.assert_allclose(outputs["y"], formula(given))
    np.testing.assert_array_equal(outputs["mask"], (given > 1) & (given != 4))


def test_integers_divide_as_in_numpy():
    g = milane.Graph()
    x = g.input("x", "int32", (2,))
    g.output("real", x / 2)
    g.output("floor", x // 2)
    assert {k: v.tolist() for k, v in run(g, x=[-7, 7]).items()} == {
        "real": [-3.5, 3.5],
        "floor": [-4, 3],
    }


def test_ops_take_settings_lists_and_types():
    g = milane.Graph()
    x = g.input("x", "fp32", (None, 4))
    left, right = ops.split(x, 1, num_splits=2)
    joined = ops.concat([right, left], np.int64(1))
    g.output("y", ops.cast(ops.gather(joined, np.array([0, 3]), axis=1), np.int32))
    assert x.shape == (-1, 4)
    assert run(g, x=[[1, 2, 3, 4]])["y"].tolist() == [[3, 2]]


def test_every_op_has_annotations_and_a_docstring():
    functions = [f for _, f in inspect.getmembers(ops, inspect.isfunction)]
    assert len(functions) > 150
    for function in functions:
        names = inspect.signature(function).parameters
        assert set(function.__annotations__) == {*names, "return"}
        assert all(f"{name}: " in function.__doc__ for name in names)


def test_an_error_names_the_callers_line_and_leaves_the_graph_whole():
    g = milane.Graph()
    x = g.input("x", "fp32", (1, 2))
    with pytest.raises(milane.Error) as caught:
        ops.linear(x, np.ones((4, 3)))
    position = caught.value.diagnostics[0].position
    assert (position.file, position.line) == (__file__, caught.tb.tb_lineno)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    g.output("y", ops.relu(x))
    assert "linear" not in str(g.program())


def test_a_later_finding_names_the_line_that_made_the_op():
    g = milane.Graph()
    y, line = ops.acos(g.input("x", "fp16", (1, 2))), inspect.currentframe().f_lineno
    g.output("y", y)
    assert line in [finding.diagnostic.position.line for finding in milane.check(g, "m1")]


@pytest.mark.parametrize(
    "slip",
    [
        bool,
        lambda x: x[None],
        lambda x: x + object(),
        lambda x: x + np.array([2**40]),
        lambda x: x + 1j,
    ],
)
def test_slips_are_errors(slip):
    with pytest.raises(milane.Error):
        slip(milane.Graph().input("x", "fp32", (1,)))


def test_a_weight_that_changes_later_stays_as_it_was():
    g = milane.Graph()
    x, weight = g.input("x", "fp32", (100,)), np.zeros(100, np.float32)
    for factor in (2, 3):
        weight[:] = factor
        x = x * np.broadcast_to(weight, (100,))  # A view that is read-only.
    g.output("y", x)
    assert run(g, x=np.ones(100))["y"][0] == 6


def test_a_read_only_view_of_a_writable_array_is_copied():
    weight = np.ones(4, np.float32)
    g = milane.Graph()
    g.output("y", g.input("x", "fp32", (4,)) * np.asarray(memoryview(weight).toreadonly()))
    weight[:] = 9
    assert milane.open(g).run({"x": np.ones(4)})["y"].tolist() == [1] * 4


def test_control_flow():
    g = milane.Graph()
    x = g.input("x", "fp32", ())
    [power] = milane.while_loop([x], lambda v: v < 100, lambda v: v * 2)
    g.output("y", milane.cond(power > 150, lambda: -power, lambda: power))
    assert [run(g, x=start)["y"] for start in (1, 3)] == [128, -192]


def test_an_exception_passes_through_a_block():
    x = milane.Graph().input("x", "fp32", ())
    with pytest.raises(ZeroDivisionError):
        milane.cond(x > 0, lambda: x + 1 / 0, lambda: x)


def test_attention_with_a_cache_continues_the_sequence():
    given = np.random.default_rng(0).standard_normal((1, 3, 8)).astype(np.float16)
    whole, step = milane.Graph(), milane.Graph()
    x = whole.input("x", "fp16", (1, 3, 8))
    whole.output("y", milane.attention(x, x, x, 4, rotary_base=100))
    x, cache = step.input("x", "fp16", (1, 1, 8)), milane.KvCache(step, "kv", width=8, capacity=4)
    step.output("y", milane.attention(x, x, x, 4, rotary_base=100, cache=cache))

    session, cursor = milane.Session(milane.open(step)), milane.KvCursor("kv", capacity=4)
    rows = [session.run({"x": given[:, [i]], **cursor.advance(1)})["y"] for i in range(3)]
    np.testing.assert_allclose(np.hstack(rows), run(whole, x=given)["y"], atol=0.01)


def test_a_graph_shows_as_a_picture():
    g = milane.Graph()
    x = g.input("pixels", "fp32", (1,))
    assert g._repr_svg_() is None
    g.output("y", g.scope("block", lambda: ops.relu(x)))
    assert "<svg" in g._repr_svg_() and "pixels" in g._repr_svg_()
