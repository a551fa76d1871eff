"""The shipped manifest is complete, and its splits are stable."""

import re
from collections import Counter

import pytest

from ilstream.errors import InputError
from ilstream.research.data.manifest import load_manifest
from ilstream.research.data.readers import READERS
from tests.research.data.repositories import create_source


def test_every_source_has_a_commit_a_licence_and_a_credit():
    for source in load_manifest():
        assert re.fullmatch("[0-9a-f]{40}", source.commit)
        assert source.licence and source.credit and "NC" not in source.licence
        assert source.reader in READERS


def test_a_telephone_talker_has_one_split_for_utterances_and_for_calls():
    first, second = (source for source in load_manifest() if source.name == "harper-valley")
    assert all(first.assign_split(str(n)) == second.assign_split(str(n)) for n in range(100))


def test_listed_groups_override_the_hash_which_divides_the_rest():
    source = create_source("", "speech", "", validation="a1", train="a*", evaluation_share=0.1)
    assert source.assign_split("a1") == "validation"
    assert {source.assign_split(f"a{n}") for n in range(2, 50)} == {"train"}
    counts = Counter(source.assign_split(str(n)) for n in range(5000))
    assert counts == pytest.approx({"train": 4000, "validation": 500, "test": 500}, abs=80)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("kind = 'noise'\npatterns = ['a']\nlicense = 'MIT'", "'license'"),
        ("kind = 'noises'\npatterns = ['a']", "kind of a"),
        ("kind = 'noise'\npatterns = ['*.wav']", "nothing to repeat"),
    ],
)
def test_an_error_in_a_manifest_is_named(tmp_path, lines, cause):
    keys = "".join(
        f"{key} = 'a'\n" for key in ("name", "repository", "commit", "licence", "credit")
    )
    (tmp_path / "bad.toml").write_text(f"[[source]]\n{keys}{lines}")
    with pytest.raises(InputError, match=rf"bad\.toml is not a valid manifest.*{cause}"):
        load_manifest(tmp_path)
