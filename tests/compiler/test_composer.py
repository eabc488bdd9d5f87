import numpy as np
import pytest
import torch
import worlds
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Composer, Index, Labels, VisualgebraError, parse
from visualgebra.compiler.composer import plans
from visualgebra.compiler.composer import training as composition_training
from visualgebra.compiler.composer.networks import PaperNetwork
from visualgebra.compiler.composer.plans import Plan
from visualgebra.evaluation import draw_objects


class Blend(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor([0.1, 0.1]))

    def forward(self, u, v):
        return self.weights[0] * u + self.weights[1] * v


def test_the_walk_is_post_order_with_de_morgan():
    torch.manual_seed(0)
    g, h, (a, b, c) = PaperNetwork(6), PaperNetwork(6), torch.randn(3, 1, 6)
    assert [tuple(layer.weight.shape) for layer in g.layers[::2]] == [(9, 12), (6, 9)]
    assert g.layers[1].negative_slope == 0.1
    query = parse("NOT (a OR NOT b) AND c OR a")
    both = [Plan.of(query, own_or=False), Plan.of(query, own_or=True)]
    vectors, signs = plans.run(
        both, [[0, 1, 2]] * 2, torch.cat([a, b, c]), lambda u, v, is_or: (h if is_or else g)(u, v)
    )
    expected = torch.cat([-g(-g(g(-a, b), c), -a), h(g(-h(a, -b), c), a)])
    torch.testing.assert_close(vectors * signs[:, None], expected)


def test_the_papers_batches_and_loss():
    settings, rng = Composer.paper(), np.random.default_rng(0)
    targets = torch.tensor(rng.random((64, 500)) < 0.1).float()
    targets[:, :100] = torch.nan
    chosen, images = next(composition_training.batches(settings, targets, rng))
    assert (len(chosen), len(images)) == (32, 320)
    for expression, own in zip(chosen, images.reshape(32, 10), strict=True):
        assert targets[expression, own].tolist() == [1] * 5 + [0] * 5
    vectors, inputs, wanted = torch.randn(3, 5), torch.randn(4, 5), torch.tensor([[1, 0, 0, torch.nan]] * 3)
    hinges = [max(0, 1 - (2 * wanted[e, i] - 1) * (vectors[e] @ inputs[i])) for e in range(3) for i in range(3)]
    expected = sum(hinges) / 9 + 0.1 * sum(vector[:-1] @ vector[:-1] for vector in vectors) / 3
    torch.testing.assert_close(composition_training.composition_loss(settings, vectors, inputs, wanted), expected)


@pytest.mark.parametrize("own_or", [False, True])
def test_the_paper_learns_and_folds_as_written(world, own_or, tmp_path):
    known = [f"{a} {op} {b}" for a in worlds.OBJECTS for b in worlds.FLAGS for op in ("AND", "OR")]
    composer = Composer.paper(own_or=own_or, learning_rate=1e-2, epochs=300, norm_weight=0.01)
    worlds.quick(method="neural", primitives="svm", composer=composer).fit(
        world.index, world.labels, expressions=known[2:]
    ).save(tmp_path)
    algebra = Algebra.load(tmp_path)
    for query in known[:4]:
        truth = world.truth.truth(query)
        assert (
            average_precision_score(truth, algebra.compile(query).decision_function(world.test))
            > 0.5 + truth.mean() / 2
        )
    assert not np.allclose(algebra.compile("boots AND red").coef_, algebra.compile("red AND boots").coef_)


def test_only_the_given_expressions_are_trained_on_and_other_primitives_still_compose(world, monkeypatch):
    seen, train = set(), composition_training.train

    def spy(composition, examples, *arguments, **options):
        seen.update(atom.name for plan in examples.plans for atom in plan.atoms)
        train(composition, examples, *arguments, **options)

    monkeypatch.setattr(composition_training, "train", spy)
    algebra = world.algebra.fit_composer(
        world.index, world.labels, composer=Composer(steps=60), expressions=["boots AND red", "heels OR NOT red"]
    )
    assert seen == {"boots", "red", "heels"}
    scores = algebra.compile("zipper AND buckle", method="neural").decision_function(world.test)
    assert average_precision_score(world.truth.truth("zipper AND buckle"), scores) > 0.7


def test_a_researchers_module_is_trained_saved_and_never_unpickled(world, tmp_path):
    module = Blend()
    algebra = worlds.quick(method="neural", composer=Composer(network=module, steps=100)).fit(world.index, world.labels)
    assert (algebra.model_.composer.conjunction.weights > 0.2).all()
    assert (module.weights == 0.1).all()
    algebra.save(tmp_path)
    np.testing.assert_allclose(
        Algebra.load(tmp_path, composer=Blend()).compile("red OR boots").coef_,
        algebra.compile("red OR boots").coef_,
        atol=1e-6,
    )
    with pytest.raises(VisualgebraError, match="pass that module again"):
        Algebra.load(tmp_path).compile("red OR boots")
    assert len(Algebra.load(tmp_path).compile("red OR boots", method="exact").search(world.test)) == 20


def test_a_frozen_module_says_that_it_is_not_trained(world):
    with pytest.warns(UserWarning, match="all its parameters are frozen"):
        algebra = world.algebra.fit_composer(world.index, world.labels, composer=Blend().requires_grad_(False))
    assert (algebra.model_.composer.conjunction.weights == 0.1).all()


def test_fine_tuning_gives_a_model_with_its_own_fingerprint(pretrained, tmp_path, cli):
    folder = draw_objects(tmp_path / "drawn", count=30)
    index, labels = (Index.build(folder / "photos", backbone=pretrained("resnet18")), Labels.read(folder / "truth.csv"))
    composer = Composer.paper(epochs=2, examples=2)
    algebra = worlds.quick(primitives="svm", composer=composer).fit(index, labels, expressions=["ball OR cracked"])
    tuned = algebra.finetune(index, labels, path=tmp_path / "tuned", epochs=2)
    assert tuned.backbone_.fingerprint.name == "resnet18-tuned"
    with pytest.raises(VisualgebraError, match="resnet18-tuned.*use the same backbone"):
        Algebra.load(tmp_path / "tuned").compile("ball").search(index)
    again = Index.build(folder / "photos", backbone=tmp_path / "tuned")
    assert 0.9 < np.corrcoef(again.embeddings.ravel(), index.embeddings.ravel())[0, 1] < 1 - 1e-6
    found = cli("search", folder / "photos", "ball", "--model", tmp_path / "tuned", "--format", "csv", "-k", 1)
    assert tuned.compile("ball").search(again, k=1).ids[0] in found.out
