"""The demo's graph: a made-up shop, whose customers mostly buy for one or two hobbies."""

from itertools import product

import numpy as np

from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.keys import as_keys
from graphembed_service.store.database import Database
from graphembed_service.store.load import load_edges

JOB_FILE = """\
[jobs.shop]
nodes = { Customer = "email", Product = "name" }
relationships = ["BOUGHT"]
weight = "quantity"
"""

SHELVES = {
    "coffee": "Espresso machine, Coffee grinder, Milk frother, Espresso cups, Coffee beans, "
    "Tamper, Descaler, Pour-over kettle",
    "camping": "Tent, Sleeping bag, Camping stove, Head torch, Sleeping mat, Tent pegs, "
    "Water filter, Rucksack",
    "baking": "Stand mixer, Bread flour, Loaf tin, Rolling pin, Dried yeast, Cooling rack, "
    "Piping bags, Proving basket",
    "music": "Electric guitar, Guitar amplifier, Guitar strings, Plectrums, Capo, Guitar tuner, "
    "Guitar strap, Distortion pedal",
    "cycling": "Road bike, Cycle helmet, Inner tubes, Bike lights, Chain oil, Bike lock, "
    "Track pump, Cycling gloves",
    "garden": "Tomato seeds, Potting compost, Trowel, Watering can, Secateurs, Plant pots, "
    "Garden hose, Seed trays",
    "baby": "Pushchair, Nappies, Baby bottles, Cot, Baby monitor, Bibs, Teething ring, High chair",
    "painting": "Easel, Oil paints, Canvas, Paint brushes, Palette knife, Linseed oil, "
    "Sketchbook, Charcoal sticks",
}
SHOWN = ["Espresso machine", "Tent", "Electric guitar"]

_CUSTOMERS = 800
_STRAY_SHARE = 0.15


def load_shop(database: Database, context: Context) -> None:
    """Only purchases are loaded. No shelf is, so the embedding has to find them."""
    rng = np.random.default_rng(0)
    products = [name for shelf in SHELVES.values() for name in shelf.split(", ")]
    shelves = np.arange(len(products)).reshape(len(SHELVES), -1)
    purchases: list[tuple[int, int]] = []
    for customer in range(_CUSTOMERS):
        liked = shelves[rng.choice(len(shelves), rng.choice([1, 1, 2]), replace=False)].ravel()
        basket = rng.choice(liked, rng.integers(3, 7), replace=False)
        stray = rng.random(len(basket)) < _STRAY_SHARE
        basket[stray] = rng.choice(len(products), stray.sum())
        purchases += product([len(products) + customer], np.unique(basket))
    buyers, bought = np.array(purchases).T
    edges = EdgeList(
        as_keys(products + [f"customer{number}@example.com" for number in range(_CUSTOMERS)]),
        buyers,
        bought,
        rng.geometric(0.7, len(purchases)).astype(np.float64),
        as_keys(["Product"] * len(products) + ["Customer"] * _CUSTOMERS),
    )
    keys = {"Customer": "email", "Product": "name"}
    load_edges(database, edges, keys, "BOUGHT", context, weight="quantity")
