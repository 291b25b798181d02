"""An ordinary PyTorch loop that streams its data and survives interruptions.

    python train.py DATASET RUN
    torchrun --nproc-per-node 2 train.py DATASET RUN

The lines marked `# new` are all that differ from a loop over a DataLoader.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn

from shardline.loading import Loader, Normalize, TrainImages  # new
from shardline.training import Checkpoints  # new

EPOCHS = 3


def main(dataset: str, run: str) -> None:
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    torch.manual_seed(0)

    crops = TrainImages(16, scale=(0.8, 1), flip=False)  # new
    loader = Loader(dataset, batch_size=16, drop_last=True, transform=crops, device=device)  # new
    model: nn.Module = nn.Sequential(
        Normalize(),  # new
        nn.Conv2d(3, 16, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(16 * 7 * 7, len(loader.dataset.classes)),
    ).to(device)
    if dist.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    with Checkpoints(run, model, optimizer, loader, extra={"scheduler": scheduler}) as checkpoints:  # new
        for epoch in checkpoints.epochs(EPOCHS):  # new
            for images, labels in loader:
                loss = nn.functional.cross_entropy(model(images), labels)
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                checkpoints.step()  # new
            scheduler.step()
            print(f"epoch {epoch + 1} done")

    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
