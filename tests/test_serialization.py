from dataclasses import dataclass
from typing import Annotated

import pytest

from asr_cli.serialization import Key, Range, from_dict, to_dict


@dataclass(frozen=True)
class Layer:
    hidden_size: Annotated[int, Range(1, 8), Key("cells")]
    dropout: Annotated[float | None, Key("drop"), Range(0, 1)] = None


@dataclass(frozen=True)
class Network:
    layers: Annotated[tuple[Layer, ...], Key("stack")]


def test_fields_round_trip_under_their_keys():
    network = Network((Layer(3), Layer(4, 0.5)))
    assert to_dict(network) == {"stack": [{"cells": 3, "drop": None}, {"cells": 4, "drop": 0.5}]}
    assert from_dict(Network, to_dict(network)) == network


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        ({"hidden_size": 3}, "unknown key stack[0].hidden_size; choose from cells, drop"),
        ({"drop": 0.5}, "stack[0] is missing the keys cells"),
        ({"cells": 9}, "stack[0].cells must be from 1 to 8, got 9"),
        ({"cells": True}, "stack[0].cells must be an integer, got True"),
        ({"cells": 1, "drop": 2}, "stack[0].drop must be from 0 to 1, got 2"),
        ({"cells": 1, "drop": float("nan")}, "stack[0].drop must be a number, got nan"),
        (3, "stack[0] must be a table, got 3"),
    ],
)
def test_errors_name_the_stored_key(layer, expected):
    with pytest.raises(ValueError) as error:
        from_dict(Network, {"stack": [layer]})
    assert str(error.value) == expected
