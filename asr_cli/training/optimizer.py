"""Muon (Jordan et al. 2024) for the hidden matrices, and AdamW for the other parameters."""

from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from asr_cli.nn.weights import to_stored_name

_MOMENTUM = 0.9
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5


class Optimizer:
    """Its inputs are tensors on the network's device, so an update never synchronises with the host."""

    def __init__(self, network: nn.Module, weight_decay: float, dtype: torch.dtype) -> None:
        self._adam_parameters = {
            to_stored_name(name): value for name, value in network.named_parameters() if value.requires_grad
        }
        device = next(network.parameters()).device
        self.learning_rate = torch.zeros((), device=device)
        self.is_skipped = torch.zeros((), device=device)
        """1 to leave the parameters and the state unchanged. The gradients must still be finite."""
        # On a CPU, threads take one matrix each. A GPU takes all of one shape at once, which saves launches.
        groups: dict[object, dict[str, Tensor]] = defaultdict(dict)
        for name, value in list(self._adam_parameters.items()):
            if value.ndim == 2 and not name.startswith("output"):
                groups[value.shape if value.is_cuda else name][name] = self._adam_parameters.pop(name)
        dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        self._muons = [_Muon(matrices, self, weight_decay, dtype) for matrices in groups.values()]
        self._adam = torch.optim.AdamW(
            [{"params": list(self._adam_parameters.values())}],
            self.learning_rate,
            betas=(0.9, 0.98),
            weight_decay=0,
            fused=True,
            capturable=device.type == "cuda",
        )
        self._adam.found_inf = self.is_skipped  # type: ignore[attr-defined]  # as `torch.amp.GradScaler` sets it

    def list_updates(self) -> list[Callable[[], object]]:
        """Return the independent functions that make up one step. They may run concurrently."""
        return [*(muon.update_parameters for muon in self._muons), self._adam.step]

    def state_dict(self) -> dict[str, Tensor]:
        """Return the state by parameter name, so that a run can resume on another device."""
        state = {
            f"{name}/{key}": value
            for name, parameter in self._adam_parameters.items()
            for key, value in self._adam.state.get(parameter, {}).items()
        }
        for muon in self._muons:
            state |= {f"{name}/momentum": value for name, value in zip(muon.matrices, muon.momenta, strict=True)}
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for muon in self._muons:
            muon.momenta.copy_(torch.stack([state[f"{name}/momentum"] for name in muon.matrices]))
        for name, parameter in self._adam_parameters.items():
            self._adam.state[parameter] = {
                key.removeprefix(f"{name}/"): value.to(parameter.device, copy=True)
                for key, value in state.items()
                if key.startswith(f"{name}/")
            }


class _Muon:
    """Nesterov momentum with approximately orthogonalised updates, for matrices of one shape.

    Unlike `torch.optim.Muon` it takes the dtype to compute in: most CPUs emulate bfloat16, slowly.
    """

    def __init__(
        self, matrices: dict[str, Tensor], optimizer: Optimizer, weight_decay: float, dtype: torch.dtype
    ) -> None:
        self.matrices, self._weight_decay, self._dtype = matrices, weight_decay, dtype
        self._learning_rate, self._is_skipped = optimizer.learning_rate, optimizer.is_skipped
        self.momenta = torch.stack([torch.zeros_like(matrix) for matrix in matrices.values()])

    @torch.no_grad()
    def update_parameters(self) -> None:
        matrices, is_applied = list(self.matrices.values()), 1 - self._is_skipped
        learning_rate = self._learning_rate * is_applied
        gradients = torch.stack([matrix.grad for matrix in matrices])  # type: ignore[misc]
        self.momenta.lerp_(gradients, (1 - _MOMENTUM) * is_applied)
        updates = orthogonalize_matrices(gradients.lerp_(self.momenta, _MOMENTUM), self._dtype).float()
        # This scale gives updates the RMS of AdamW's (Liu et al. 2025), so one learning rate serves both.
        updates *= learning_rate * (0.2 * max(updates.shape[1:]) ** 0.5)
        torch._foreach_mul_(matrices, 1 - learning_rate * self._weight_decay)
        torch._foreach_sub_(matrices, updates.unbind())


def orthogonalize_matrices(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring all singular values of (matrices, rows, columns) near 1 by Newton-Schulz iteration."""
    _, row_count, column_count = matrices.shape
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    # Iterating on the small Gram matrix alone halves the work for an oblong matrix, but is unstable in 16 bits.
    is_oblong = max(row_count, column_count) >= 2 * min(row_count, column_count)
    gram_iterations = _NEWTON_SCHULZ_ITERATIONS if dtype == torch.float32 and is_oblong else 1
    for _ in range(_NEWTON_SCHULZ_ITERATIONS // gram_iterations):
        gram = matrices.mT @ matrices if row_count > column_count else matrices @ matrices.mT
        product = factor = _compute_newton_schulz_factor(gram)
        for _ in range(gram_iterations - 1):
            gram = factor @ gram @ factor
            factor = _compute_newton_schulz_factor(gram)
            product = product @ factor
        matrices = matrices @ product if row_count > column_count else product @ matrices
    return matrices


def _compute_newton_schulz_factor(gram: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
    factor.diagonal(dim1=1, dim2=2).add_(linear)
    return factor
