"""The soak, small enough for every run of the tests."""

from pathlib import Path
from random import Random

import pytest
from soak_client import Ledger, SoakClient, SoakError
from soak_requests import MAKERS, lisp

from soak import soak

pytestmark = pytest.mark.one_emacs


def test_a_short_soak_passes_and_meets_every_kind_of_trouble():
    counts = soak(calls=12_000)
    expected = {f"answered: {make(1).kind}" for make in MAKERS} | {"answered: runaway"}
    expected |= {"cancelled", "cut off", "restart", "characters typed"}
    expected |= {"dribble", "babble", "go deaf", "half close", "vanish", "die in mid line"}
    expected |= {"write under draft", "hook before a write", "hook after a write"}
    expected |= {"send input", "move file", "propose", "proposal withdrawn"}
    assert expected - set(counts) == set()


def test_a_wrong_or_repeated_reply_is_noticed():
    client = SoakClient(Ledger(Path(), Path()), Random(1))
    client.awaited = {1: lisp("eval", "1", "one"), 2: lisp("eval", "2", "two")}
    client.account_for(b'{"id": 1, "result": {"text": "one"}}')
    with pytest.raises(SoakError, match="second reply"):
        client.account_for(b'{"id": 1, "result": {"text": "one"}}')
    with pytest.raises(SoakError, match="Wrong reply"):
        client.account_for(b'{"id": 2, "result": {"text": "one"}}')
