import json

import attrs
import numpy as np

from diffolve import Alternative
from support.curves import fitted


def test_the_criteria_and_the_alternatives_are_shown_in_every_form():
    found = fitted()
    alternatives = [
        Alternative(x := np.array([a, found.x[1]]), {"a": a, "k": x[1]}, 0.8, same_model=a == 3)
        for a in range(3, 10)
    ]
    result = attrs.evolve(found, alternatives=tuple(alternatives))
    assert "alternative" not in repr(found)
    for text in (repr(result), result._repr_html_()):
        assert f"aic {result.aic:.2f}, bic {result.bic:.2f}" in text
        assert "a = 4" in text and "k = " not in text and "2 more" in text
        assert text.count("terms swapped") == 1
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert data["aic"] == result.aic and "source" not in data
    assert [each["same_model"] for each in data["alternatives"]] == [True] + [False] * 6
