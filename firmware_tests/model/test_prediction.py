import copy
import json
import pickle

import numpy as np
import pytest

import edge_pad


@pytest.mark.parametrize("options", [{}, {"early_exit": False}, {"scores": True}])
@pytest.mark.parametrize("taught", [False, True])
def test_a_prediction_pickles_copies_and_gives_a_dict(model, fixtures, fashion, options, taught):
    model = edge_pad.load(fixtures / "v1.pad") if taught else model
    for picture in fashion[0][:6]:
        said = model.predict(picture, **options)
        for twin in (pickle.loads(pickle.dumps(said)), copy.deepcopy(said)):
            assert (twin.as_dict(), twin.top(4)) == (said.as_dict(), said.top(4))
            np.testing.assert_array_equal(twin.output, said.output)
        plain = json.loads(json.dumps(said.as_dict(), allow_nan=False))
        assert (plain["label"], plain["reused"], plain["age"]) == (said.label, False, 0)
        assert ("kl" in plain) == ("scores" in options)
