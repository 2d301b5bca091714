"""Where the network runs."""

import torch

from ..errors import refuse


def choose_device(wanted: str) -> torch.device:
    gpus = torch.cuda.device_count() if wanted != "cpu" and torch.cuda.is_available() else 0
    if wanted == "cpu" or (wanted == "auto" and not gpus):
        return torch.device("cpu")
    index = int(wanted.partition(":")[2] or 0)
    if index < gpus:
        return torch.device("cuda", index)
    if gpus:
        reason = f"the highest GPU here is cuda:{gpus - 1}"
    elif torch.version.cuda is None:
        reason = "this PyTorch was built without CUDA, so it can use no GPU"
    else:
        reason = "PyTorch finds no CUDA GPU here"
    raise refuse("device", f"You asked for {wanted}, but {reason}. Set device to auto or cpu.")
