from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slipcli.errors import SlipError
from slipcli.vocabulary.prompts import Prompt, parse_prompt
from slipcli.vocabulary.views import PromptSampler

BOMBER = "Plane + Bomber + Military Aircraft + Four-engine + Jet"


def random_description(dictionary, random):
    category = random.choice(["Plane", "Ship", "Vehicle", "Bridge"])
    dimensions = dictionary.categories[category].items()
    return Prompt(
        category, tuple((name, random.choice(values)) for name, values in dimensions if random.random() < 0.7)
    )


@given(seed=st.integers())
def test_parsing_is_blind_to_case_spacing_and_order(dictionary, seed):
    random = Random(seed)
    prompt = random_description(dictionary, random)
    parts = [random.choice([str.upper, str.lower, str])(part).replace(" ", "  ") for part in str(prompt).split(" + ")]
    random.shuffle(parts)
    assert parse_prompt(random.choice(["+", " +\t"]).join(parts), dictionary) == prompt


def test_typed_order_can_be_kept(dictionary):
    assert str(parse_prompt("jet + plane + bomber", dictionary, keep_order=True)) == "Plane + Jet + Bomber"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Plane + twin-engines", "Did you mean 'Twin-engine'?"),
        ("Plane + Jet + Propeller", "Propulsion type"),
        ("Plan + Jet", "Did you mean 'Plane'?"),
        ("four engine jet plane", "Did you mean 'Plane + Four-engine + Jet'?"),
        ("plane, swept wing", "Did you mean 'Plane + Swept wing'?"),
        ("Jet", "Did you mean 'Plane + Jet'?"),
        ("Ship + Jet", "'Jet' is not a value of Ship"),
        ("Plane + ", "a part is empty"),
    ],
)
def test_a_wrong_prompt_says_how_to_mend_it(dictionary, text, message):
    with pytest.raises(SlipError) as error:
        parse_prompt(text, dictionary)
    assert message in str(error.value)


@pytest.mark.parametrize("replace", ["one", "any"])
@given(seed=st.integers())
def test_views_are_true_and_negatives_are_known_to_be_false(dictionary, replace, seed):
    random = Random(seed)
    truth = random_description(dictionary, random)
    view, negatives = PromptSampler(dictionary, replace=replace).sample(truth, [truth.category, "Harbor"], random)
    assert view.category == truth.category
    assert set(view.attributes) <= set(truth.attributes)
    assert 0 < len(set(negatives)) == len(negatives) <= 10
    if not view.attributes:
        assert negatives == [Prompt("Harbor")]
    for negative in negatives if view.attributes else []:
        assert (negative.category, list(dict(negative.attributes))) == (view.category, list(dict(view.attributes)))
        false = set(negative.attributes) - set(truth.attributes)
        assert len(false) == 1 if replace == "one" else false


def test_views_drop_half_of_the_attributes_and_shuffle_the_rest(dictionary):
    truth, random = parse_prompt(BOMBER, dictionary), Random(0)
    views = [PromptSampler(dictionary).view(truth, random).attributes for _ in range(3000)]
    for attribute in truth.attributes:
        assert sum(attribute in view for view in views) / len(views) == pytest.approx(0.5, abs=0.04)
    assert len({view for view in views if len(view) == 4}) == 24


def test_preview_is_seeded_and_marks_the_swapped_value(slip):
    def preview(seed):
        return slip("prompt", "preview", BOMBER.lower(), "--views", 6, "--seed", seed).stdout

    lines = preview(1).splitlines()
    assert preview(1) == preview(1) != preview(2)
    assert lines[0] == BOMBER.lower()
    assert sum(line.startswith("true") for line in lines) == 6
    swapped = [line.split("*")[1] for line in lines if line.startswith("false")]
    assert swapped
    assert not set(swapped) & set(BOMBER.split(" + "))
