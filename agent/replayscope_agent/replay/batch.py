"""What a draw returns."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    import torch

Column = TypeVar("Column")


@dataclass(slots=True, eq=False)
class Batch(Generic[Column]):
    """Transitions in arrays that the caller owns.

    The target is always `reward + discount * value(next_obs)`. `obs` and `next_obs` are dicts of
    arrays if the stored observations were dicts.
    """

    ids: Column
    obs: Any
    action: Column
    reward: Column
    next_obs: Any
    terminated: Column
    truncated: Column
    discount: Column
    weight: Column
    probability: Column
    relabelled: Column

    def to(self, device: "str | torch.device") -> "Batch[torch.Tensor]":
        """The same batch as torch tensors. On the CPU they share this batch's memory."""
        import torch

        def move(column: Any) -> Any:
            if isinstance(column, dict):
                return {key: move(value) for key, value in column.items()}
            return torch.as_tensor(column, device=device)

        return Batch(*(move(getattr(self, field.name)) for field in fields(self)))
