from itertools import permutations
from random import Random

import pytest
import torch
from open_clip import tokenize
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

from slipcli.errors import SlipError
from slipcli.sacl.contrasts import NO_PROMPT, Described, draw_contrasts, number_prompts
from slipcli.sacl.loss import presence_loss, sacl_loss
from slipcli.sacl.text import encode_texts
from slipcli.sacl.text_config import TextConfig
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.vocabulary.views import PromptSampler

BOMBER = "Plane + Bomber + Military Aircraft + Beneath the wings + Swept wing + Eight-engine + Jet"
CATEGORIES = ["Plane", "Ship", "Bridge"]


@pytest.fixture
def tower():
    torch.manual_seed(0)
    return TextConfig(width=16, heads=2, layers=2).build(8, quick_gelu=True)


@pytest.mark.parametrize("views", [1, 7, 90])
def test_shared_prefixes_give_the_plain_embeddings_and_gradients(tower, dictionary, views):
    sampler, random = PromptSampler(dictionary), Random(views)
    contrasts = [sampler.sample(parse_prompt(BOMBER, dictionary), CATEGORIES, random) for _ in range(views)]
    texts = [str(prompt) for yes, noes in contrasts for prompt in (yes, *noes)] + ["Plane", "PLANE", "é " * 30]
    found, wanted = encode_texts(tower, texts), functional.normalize(tower(tokenize(texts)), dim=1)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)
    pull = torch.randn_like(found) / len(texts)
    gradients = (torch.autograd.grad(output, list(tower.parameters()), pull) for output in (found, wanted))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_prompt_is_never_cut_short(tower):
    with pytest.raises(SlipError, match="Shorten"):
        encode_texts(tower, ["Plane" + " + Jet" * 40])


def test_the_loss_is_the_papers_softmax_over_each_instances_own_prompts(dictionary):
    sampler, random = PromptSampler(dictionary), Random(0)
    contrasts = [sampler.sample(parse_prompt(text, dictionary), CATEGORIES, random) for text in [BOMBER, "Bridge"] * 4]
    prompts, numbers = number_prompts(contrasts)
    logits = torch.randn(len(contrasts), len(prompts))
    wanted = []
    for row, (yes, noes) in zip(logits.exp(), contrasts, strict=True):
        wanted.append(-(row[prompts.index(yes)] / sum(row[prompts.index(own)] for own in (yes, *noes))).log())
    torch.testing.assert_close(sacl_loss(logits, numbers), torch.stack(wanted).mean())


def test_smoothing_is_torchs_label_smoothing_over_each_instances_own_prompts():
    logits = torch.randn(2, 5, generator=torch.Generator().manual_seed(0))
    own = [[3, 0, 1, 4], [2, 4]]
    wanted = [
        functional.cross_entropy(row[columns], torch.tensor(0), label_smoothing=0.2)
        for row, columns in zip(logits, own, strict=True)
    ]
    contrasts = torch.tensor([own[0], own[1] + [NO_PROMPT] * 2])
    torch.testing.assert_close(sacl_loss(logits, contrasts, 0.2), torch.stack(wanted).mean())


def test_an_unknown_answer_has_no_gradient():
    logits = torch.zeros(1, 3, requires_grad=True)
    is_true, is_false = torch.tensor([[True, False, False]]), torch.tensor([[False, True, False]])
    presence_loss(logits, is_true, is_false, is_true.float(), focal=2).backward()
    assert logits.grad.sign().tolist() == [[-1, 1, 0]]


@pytest.mark.parametrize("focal", [0, 2])
def test_with_perfect_boxes_the_presence_loss_is_torchvisions_focal_loss(focal):
    generator = torch.Generator().manual_seed(0)
    logits, is_true = 3 * torch.randn(6, 5, generator=generator), torch.eye(6, 5, dtype=torch.bool)
    wanted = sigmoid_focal_loss(logits, is_true.float(), alpha=-1, gamma=focal, reduction="sum") / len(logits)
    torch.testing.assert_close(presence_loss(logits, is_true, ~is_true, is_true.float(), focal), wanted)


def test_long_views_are_limited_and_all_stay_true(dictionary):
    random, dimensions = Random(0), dictionary.categories["Plane"]
    texts = [" + ".join(["Plane", *map(random.choice, dimensions.values())]) for _ in range(300)]
    objects = [Described(parse_prompt(text, dictionary), CATEGORIES) for text in texts]
    contrasts = draw_contrasts(PromptSampler(dictionary), objects, random, short=2, long_views=3)
    assert len({yes for yes, _ in contrasts if len(yes.attributes) > 2}) == 3
    for (description, _), (yes, noes) in zip(objects, contrasts, strict=True):
        assert set(yes.attributes) <= set(description.attributes)
        assert all(no.category != "Plane" or set(no.attributes) - set(description.attributes) for no in noes)


def test_every_subset_and_order_stays_reachable_under_the_limit(dictionary):
    rare = parse_prompt("Plane + Trainer + Propeller + Straight wing + One-engine", dictionary)
    objects = [Described(own, CATEGORIES) for own in (parse_prompt(BOMBER, dictionary), rare)]
    sampler, random = PromptSampler(dictionary, negatives=1), Random(0)
    seen = {draw_contrasts(sampler, objects, random, short=1, long_views=1)[1].positive.attributes for _ in range(6000)}
    assert seen == {view for size in range(5) for view in permutations(rare.attributes, size)}
