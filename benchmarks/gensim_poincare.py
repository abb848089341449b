# /// script
# requires-python = "==3.13.*"
# dependencies = ["gensim>=4.4"]
# ///
"""gensim's side of `benchmarks.poincare`, in a process of its own: it stops at Python 3.13.

It runs with its defaults, on one core, and adds 10 epochs of burn-in.
"""

import json
import sys
from time import perf_counter

from gensim.models.poincare import PoincareModel

dimensions, epochs = map(int, sys.argv[1:])
pairs = json.load(sys.stdin)
started = perf_counter()
model = PoincareModel(pairs, size=dimensions)
model.train(epochs=epochs)
seconds = perf_counter() - started
json.dump([seconds, model.kv[sorted(model.kv.index_to_key, key=int)].tolist()], sys.stdout)
