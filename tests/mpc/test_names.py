import pytest

from mpc.errors import InputError
from mpc.names import check_party_names


@pytest.mark.parametrize(
    "names",
    [
        [],
        list("abcde"),
        ["Dealer"],
        ["../a"],
        [""],
        ["-a"],
        ["a\n"],
        ["a b"],
        [1],
        ["a" * 41],
        ["Bob", "bob"],
    ],
)
def test_bad_names_are_refused_in_one_printable_line(names):
    with pytest.raises(InputError) as caught:
        check_party_names(names)
    assert str(caught.value).isprintable()


def test_ordinary_names_pass():
    assert check_party_names(["alice", "bank-2", "银行", "a_b"]) is None
