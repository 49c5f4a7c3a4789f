"""Compiling, running, generating and training."""

import gc
import os
import signal
import subprocess
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import milane
from milane import ops

CHECKPOINT = Path(os.environ["CHECKPOINT"])
TEXT = [int(token) for token in (CHECKPOINT / "expected.txt").read_text().split()]
WEIGHT = np.random.default_rng(0).standard_normal((64, 64), np.float32)
X = np.random.default_rng(1).standard_normal((4, 64), np.float32)


def graph_of(layer, dtype="fp32", shape=X.shape):
    g = milane.Graph()
    g.output("y", layer(g.input("x", dtype, shape)))
    return g


def dense():
    return graph_of(lambda x: ops.linear(x, WEIGHT))


def error_of(y):
    return np.linalg.norm(y - X @ WEIGHT.T) / np.linalg.norm(y)


def test_compile_save_open_and_run_on_each_device(tmp_path):
    model = milane.compile(dense(), target="m4", inputs={"x": X})
    model.save(tmp_path / "m")
    opened = milane.open(tmp_path / "m")
    simulated = model.run({"x": X}, device="sim")["y"]
    assert error_of(simulated) == pytest.approx(model.accuracy[0].outputs[0].error, rel=0.01)
    np.testing.assert_array_equal(opened.on("sim").run({"x": X})["y"], simulated)
    assert (opened.target, opened.inputs) == ("h16", [milane.Port("x", "fp32", (4, 64), False)])
    assert milane.check(opened) == []
    assert milane.statistics(tmp_path / "m").multiply_accumulates == 4 * 64 * 64
    assert milane.ranges(dense(), {"x": X}).compiled[0].error < 0.01


@pytest.mark.skipif(not milane.why_no_ane(), reason="this machine has a Neural Engine")
def test_the_neural_engine_never_falls_back():
    with pytest.raises(milane.DeviceError):
        milane.compile(dense()).run({"x": X}, device="ane")


def test_weights_are_compressed_by_one_keyword():
    plain, small = milane.compile(dense()), milane.compile(dense(), weights="int8")
    assert milane.statistics(small).weight_bytes < 0.6 * milane.statistics(plain).weight_bytes
    assert "int8" in small.report and error_of(small.run({"x": X})["y"]) < 0.02


def test_an_onnx_file_is_read_with_the_shapes_that_are_given():
    file, x = CHECKPOINT / "pool.onnx", np.arange(6, dtype=np.float32).reshape(1, 1, 6)
    assert milane.compress(file, shapes={"x": x.shape}).outputs()[0].shape == (1, 1, 2)
    assert milane.ranges(file, {"x": x}) == milane.ranges(
        milane.load(file, shapes={"x": x.shape}), {"x": x}
    )


class MlModel:
    def get_spec(self): ...

    def save(self, path):
        self.path = Path(path)
        dense().program().save_package(path)


def first_step(source):
    return milane.open(source).steps[0].program


@pytest.mark.parametrize("change", [milane.optimize, milane.compress, first_step])
def test_what_is_made_of_a_model_of_coremltools_can_be_saved_later(change, tmp_path):
    source = MlModel()
    program = change(source)
    program.save_package(tmp_path / "changed.mlpackage")
    assert error_of(milane.open(tmp_path / "changed.mlpackage").run({"x": X})["y"]) < 0.02
    del program
    assert not source.path.exists()


def test_a_model_of_coremltools_leaves_no_files_behind(tmp_path):
    source = MlModel()
    model = milane.compile(source)
    milane.compile_package(source, tmp_path / "fast.mlpackage")
    assert not source.path.exists()
    for result in (model, milane.open(tmp_path / "fast.mlpackage")):
        assert error_of(result.run({"x": X})["y"]) < 0.01


def test_statistics_are_of_the_selected_function():
    g = milane.Graph()
    g.output("y", ops.relu(g.input("x", "fp32", X.shape)))
    other = g.function("other")
    other.output("y", ops.linear(other.input("x", "fp32", X.shape), WEIGHT))
    model = milane.compile(g)
    chosen = milane.statistics(model.select("other"), shapes={"x": X.shape})
    assert chosen == milane.statistics(model, function="other") != milane.statistics(model)


def test_wrong_options_say_what_is_right():
    with pytest.raises(TypeError, match="did you mean 'target'"):
        milane.compile(dense(), traget="m4")
    with pytest.raises(TypeError, match="'tolerance' cannot be"):
        milane.compile(dense(), tolerance="low")
    with pytest.raises(milane.Error, match="sim"):
        milane.open(dense(), device="gpu")


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: x.astype(">f4"),
        lambda x: x.repeat(2, 1)[:, ::2],
    ],
)
def test_every_layout_gives_the_same_answer(form):
    assert error_of(milane.open(dense()).run({"x": form(X)})["y"]) < 1e-6


def test_a_read_only_array_is_shared_and_kept_alive():
    array = np.arange(4, dtype=np.float32)
    array.flags.writeable = False
    alive, view = weakref.ref(array), milane.Tensor(array).numpy()
    assert np.shares_memory(view, array)
    del array
    gc.collect()
    assert alive() is not None and view[3] == 3
    del view
    assert alive() is None


def test_results_and_states_do_not_follow_the_callers_array():
    g = milane.Graph()
    x, kept = g.input("x", "fp16", (2,)), g.state("kept", "fp16", (2,))
    ops.write_state(kept, x)
    g.output("y", ops.identity(x))
    model, given = milane.open(g), np.ones(2, np.float16)
    session, y = milane.Session(model), model.run({"x": given})["y"]
    session.run({"x": given})
    given[:] = 5
    assert y.tolist() == session.read("kept").tolist() == [1, 1]


def test_weights_keep_a_type_that_numpy_lacks(tmp_path):
    milane.save_safetensors({"a.w": milane.Tensor([1.5], "bf16")}, tmp_path / "w.safetensors")
    weights = milane.Weights(tmp_path / "w.safetensors").scope("a")
    assert (weights["w"].dtype, np.asarray(weights["w"]).tolist()) == ("bf16", [1.5])
    assert list(weights) == ["w"]
    with pytest.raises(milane.Error, match=r"test_models\.py"):
        weights["absent"]


def test_warnings_go_through_warnings():
    model = milane.open(graph_of(ops.sqrt, shape=(1,)))
    with pytest.warns(milane.ModelWarning, match="NaN") as heard:
        model.run({"x": [-1]})
    assert heard[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(milane.ModelWarning):
        model.run({"x": [-1]})


def test_a_long_run_lets_other_threads_in_and_stops_on_ctrl_c():
    endless = graph_of(
        lambda x: milane.while_loop([x], lambda v: v < 1, lambda v: v * v)[0], shape=()
    )
    session = milane.Session(milane.open(endless))
    heard = []

    def meddle():
        try:
            session.read("x")
        except milane.Error as error:
            heard.append(error.code)
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, meddle).start()
        session.run({"x": 0})
    assert heard == ["usage"]
    assert session.run({"x": 2})["y"] == 2


def test_python_may_end_while_a_daemon_thread_runs_a_model():
    script = """if True:
        import milane, threading, time
        g = milane.Graph()
        g.output("y", g.input("x", "fp32", ()) + 1)
        model = milane.open(g)
        def work():
            while True: model.run({"x": 1})
        for _ in range(4): threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)"""
    ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_threads_share_a_model():
    model = milane.compile(dense())
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: model.run({"x": X * i}, device="sim")["y"] / i, range(1, 30))
    assert max(map(error_of, results)) < 0.01


def test_a_checkpoint_generates():
    text, heard = milane.LanguageModel(milane.compile(CHECKPOINT)), []
    assert text.generate(TEXT[:3], 3, on_token=heard.append) == TEXT[3:] == heard
    text.rewind(2)
    assert text.feed(TEXT[3:4]).argmax() == TEXT[4] and text.length == 4
    assert text.generate(TEXT[4:5], on_token=lambda _: False) == TEXT[5:]


def test_training_finds_the_weights():
    g = milane.Graph()
    y = g.input("x", "fp32", (2,)) * g.parameter("w", np.zeros(2))
    g.output("y", y)
    trainer = milane.Trainer(ops.reduce_sum_square(y - np.array([1.0, -2.0])), milane.Sgd(0.25))
    losses = [trainer.step({"x": np.ones(2)}).loss for _ in range(12)]
    assert losses[0] == 5 and losses[-1] < 1e-4
    trained = milane.open(milane.bake(g, trainer.weights()))
    np.testing.assert_allclose(trained.run({"x": [2, 2]})["y"], [2, -4], atol=0.01)


def test_an_adapter_learns_a_text(tmp_path):
    checkpoint, wanted = milane.Checkpoint(CHECKPOINT, context=8, chunk=4), [7, 8, 9, 10, 11]
    before = milane.LanguageModel(milane.compile(checkpoint)).perplexity(wanted)
    adapter = checkpoint.new_adapter(rank=4)
    trainer = milane.Trainer(checkpoint.loss(adapter, 4), milane.Adam(0.02))
    for _ in range(10):
        trainer.step({"tokens": [wanted[:-1]], "labels": [wanted[1:]]})
    adapter.weights = trainer.weights()
    adapter.save(tmp_path / "lora")
    checkpoint.bake(milane.Adapter(tmp_path / "lora"))
    assert milane.LanguageModel(milane.compile(checkpoint)).perplexity(wanted) < before / 2
