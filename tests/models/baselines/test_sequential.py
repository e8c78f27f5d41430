import pytest
import torch

from recsys.models.baselines.ranking.sequential import GRU4Rec, SASRec


@pytest.mark.parametrize("model_class", [SASRec, GRU4Rec])
def test_later_item_changes_no_earlier_state(model_class):
    network = model_class.network_type(model_class.config_type(), torch.zeros(5)).eval()
    before, after = (network(torch.tensor([[latest_item, 3, 4, -1]])) for latest_item in (1, 2))
    torch.testing.assert_close(before[:, 1:], after[:, 1:])
    assert not torch.allclose(before[:, 0], after[:, 0])
