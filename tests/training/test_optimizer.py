import torch

from asr_cli.training.optimizer import Optimizer, orthogonalize_matrices


def test_orthogonalization_is_bounded_for_any_rank_and_scale():
    torch.manual_seed(0)
    gradients = torch.stack([torch.randn(1536, rank) @ torch.randn(rank, 384) * rank for rank in (1, 3, 40)])
    norms = torch.linalg.matrix_norm(orthogonalize_matrices(gradients, torch.float32), 2)
    assert all(0.6 < norm < 1.3 for norm in norms)


def test_muon_matches_torch():
    torch.manual_seed(0)
    layer = torch.nn.Linear(16, 48)
    expected = torch.nn.Parameter(layer.weight.detach().clone())
    optimizer = Optimizer(layer, 0.1, torch.float32)
    optimizer.learning_rate.fill_(0.01)
    oracle = torch.optim.Muon([expected], 0.01, 0.1, 0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        expected.grad = torch.randn(48, 16)
        layer.weight.grad = expected.grad.clone()
        for update in optimizer.list_updates():
            update()
        oracle.step()
    torch.testing.assert_close(layer.weight, expected, atol=5e-4, rtol=0)
