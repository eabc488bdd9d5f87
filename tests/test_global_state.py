"""Fitting and loading leave the process as they found it."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch
import worlds
from torch import nn

from visualgebra import Algebra, Composer, Operators
from visualgebra.backbones.devices import split_among_threads

INDEX, FRAME = worlds.shoes(120, seed=0)


class Noisy(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * length, length))
        nn.init.xavier_normal_(self.layers[1].weight)

    def forward(self, u, v):
        return self.layers(torch.cat([u + 0.1 * torch.randn_like(u) if self.training else u, v], 1))


def fit(seed, **options):
    settings = {"composer": Composer(network=Noisy, steps=3), "operators": Operators(steps=5), "adapter": True}
    algebra = Algebra(method="neural", seed=seed, **settings | options)
    return algebra.fit(INDEX, worlds.training_labels(FRAME), validation=0.2)


def scores(seed):
    return fit(seed).decision_function(INDEX, "suede boots OR red")


def test_fitting_and_loading_draw_nothing_from_the_global_generator(tmp_path):
    before = torch.get_rng_state()
    fit(0).save(tmp_path)
    Algebra.load(tmp_path, composer=Noisy).compile("red OR zipper")
    assert torch.equal(before, torch.get_rng_state())


def test_fits_in_threads_equal_serial_fits_and_leave_a_drawing_thread_its_own_numbers():
    serial, done, drawn = [scores(0), scores(1)], Event(), []
    assert not np.allclose(*serial)

    def draw():
        while not done.wait(0.001):
            drawn.append(torch.rand(()).item())

    torch.manual_seed(7)
    with ThreadPoolExecutor(3) as pool:
        pool.submit(draw)
        try:
            threaded = list(pool.map(scores, [0, 1]))
        finally:
            done.set()
    np.testing.assert_array_equal(threaded, serial)
    torch.manual_seed(7)
    assert drawn
    assert drawn == [torch.rand(()).item() for _ in drawn]


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_on_a_terminal_and_stays_out_of_a_pipe(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    fit(0, adapter=False, progress=True)
    assert ("fitting" in stream.getvalue(), "composing" in stream.getvalue()) == (terminal, terminal)
    assert terminal or not stream.getvalue()


def test_a_repeated_search_loads_no_heavy_library_but_torch(cli, tmp_path):
    INDEX.save(tmp_path / "index")
    FRAME[["image", "red"]].to_csv(tmp_path / "labels.csv", index=False)
    command = ["search", str(tmp_path / "index"), "red", "--labels", str(tmp_path / "labels.csv")]
    assert cli(*command).status == 0
    script = "import sys; from visualgebra.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, check=True)
    assert {"torch", "sklearn", "sympy", "transformers", "matplotlib"} & set(run.stdout.split()) == {"torch"}


def test_a_batch_is_split_among_threads_and_others_keep_their_number_of_threads():
    def embed(pixels):
        return {"embeddings": 2 * pixels, "threads": np.full(len(pixels), torch.get_num_threads())}

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        found = split_among_threads(embed)(np.arange(7))
        with ThreadPoolExecutor(1) as new:
            assert (torch.get_num_threads(), new.submit(torch.get_num_threads).result()) == (3, 3)
    finally:
        torch.set_num_threads(before)
    assert found["embeddings"].tolist() == list(range(0, 14, 2)) and set(found["threads"]) == {1}
