"""Compiles, saves, opens and runs a model with an installed package."""

from pathlib import Path

import numpy as np

import milane

graph = milane.Graph()
x = graph.input("x", "fp32", (1, 2))
graph.output("y", x + milane.ops.relu(milane.ops.linear(x, np.array([[1.0, 2], [3, 4]]))) * 0.5)
milane.compile(graph, target="m4").save("python.ane")
assert milane.open("python.ane").run({"x": [[1, 1]]}, device="sim")["y"].tolist() == [[2.5, 4.5]]
assert Path(milane.__file__).with_name("_native.pyi").is_file()
