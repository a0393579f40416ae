import asyncio
import json
from types import SimpleNamespace

from stackweights.core.limits import Limits
from stackweights.service.api.predictions import predict_if_quick
from stackweights.service.bodies.body import Body


def test_a_few_votes_over_many_classes_are_no_quick_prediction():
    combiner = {"format": 1, "kind": "linear", "models": ["rf"], "weights": [1.0]}
    combiner |= {"classes": list(range(300)), "score_types": {"rf": "vote"}}
    service = SimpleNamespace(limits=Limits(), database=None)

    def predict(rows):
        text = json.dumps({"combiner": combiner, "scores": {"rf": [7] * rows}})
        return asyncio.run(predict_if_quick(service, Body("", "", text.encode())))

    assert json.loads(predict(2).json)["labels"] == [7, 7]
    assert predict(10_000) is None
