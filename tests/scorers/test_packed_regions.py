"""Each way to multiply packed regions gives the products with the unpacked vectors."""

import numpy as np
import pytest
import torch

from visualgebra.common import kernels
from visualgebra.index.regions import pack, unpack
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.packed_regions import PackedRegions
from visualgebra.scorers.modules.regions import Regions


def region_products(records, vectors):
    return PackedRegions(records).products(vectors).permute(1, 2, 0)


@pytest.fixture(scope="module")
def records():
    """More images than one block holds, with the largest and the smallest bytes among them."""
    rng = np.random.default_rng(0)
    records = np.tile(pack(rng.normal(0, 768**-0.5, (10, 49, 768))), 30)
    records["levels"][10:] = rng.permuted(records["levels"][10:], axis=2)
    records["levels"][-2:, :2] = np.array([0, 255], np.uint8)[:, None, None]
    records.flags.writeable = False
    return records


@pytest.fixture(params=["dots", "products", "floats"])
def _kernel(request, monkeypatch):
    if not {"dots": kernels.has_byte_dots, "products": kernels.has_byte_products}.get(request.param, lambda: True)():
        pytest.skip("this CPU has no such kernel")
    monkeypatch.setattr(kernels, "has_byte_dots", lambda: request.param == "dots")
    monkeypatch.setattr(kernels, "has_byte_products", lambda: request.param != "floats")


@pytest.mark.usefixtures("_kernel")
@pytest.mark.parametrize("count", [1, 3, 20])
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -7), slice(1), slice(0), np.array([299, 4, 4])])
def test_products_are_those_with_the_vectors(records, count, rows):
    vectors = torch.randn(count, 768, generator=torch.Generator().manual_seed(0))
    vectors[1:2] = 0
    expected = unpack(records[rows]) @ vectors.numpy().T
    np.testing.assert_allclose(region_products(records[rows], vectors), expected, atol=1e-3)


def test_in_double_precision_no_weight_is_rounded(records):
    vectors = torch.randn(2, 768, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    products = region_products(records, torch.cat([vectors, vectors.sum(0, keepdim=True)]))
    np.testing.assert_allclose(products[..., :2].sum(2), products[..., 2], atol=1e-11)
    np.testing.assert_allclose(products[..., :2], unpack(records) @ vectors.numpy().T, atol=2e-5)


def test_a_kernel_that_gives_other_numbers_is_not_used(monkeypatch):
    monkeypatch.setattr(torch, "_int_mm", lambda rows, column, out: out.copy_(rows.char().int() @ column.int()))
    assert not kernels.has_byte_dots.__wrapped__()


def test_the_best_region_has_the_first_weight(records):
    for regions in (PackedRegions(records), Regions(torch.zeros(1, 4, 8))):
        images = Images(torch.zeros(1, 8), regions, torch.float32)
        assert images.best(torch.tensor([[2.0, -9, 30, 400]]), (1, 0.5, 0.25)).tolist() == [415.5]
