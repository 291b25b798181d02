"""An ordinary PyTorch script, which knows nothing of Shardline. It reads DATA/class/image files.

shardline submit --source examples/own_script --data photos -- python train.py --data {data}
shardline submit --source examples/own_script --data photos --nodes 2 -- torchrun train.py --data {data}
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, DistributedSampler
from tqdm import trange

SIZE = 32


class Photos(Dataset):
    def __init__(self, root: Path) -> None:
        self.files = sorted(root.glob("*/*.*"))
        self.classes = sorted({file.parent.name for file in self.files})

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        file = self.files[index]
        pixels = np.array(Image.open(file).convert("RGB").resize((SIZE, SIZE)))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255, self.classes.index(file.parent.name)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("output"))
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()

    rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    if world > 1:
        dist.init_process_group("gloo" if device == "cpu" else "nccl")

    photos = Photos(args.data)
    sampler = DistributedSampler(photos, world, rank)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Linear(256, len(photos.classes)),
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    args.out.mkdir(exist_ok=True)
    checkpoint, done = args.out / "checkpoint.pt", 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["epochs"]

    network = nn.parallel.DistributedDataParallel(model) if world > 1 else model
    for epoch in trange(done, args.epochs, disable=rank > 0):
        sampler.set_epoch(epoch)
        for images, labels in DataLoader(photos, batch_size=32, sampler=sampler):
            loss = nn.functional.cross_entropy(network(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if rank == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epochs": epoch + 1}
            torch.save(state, args.out / "checkpoint.tmp")
            (args.out / "checkpoint.tmp").replace(checkpoint)
            with (args.out / "loss.csv").open("a") as log:
                print(epoch, world, loss.item(), sep=",", file=log)
    if world > 1:
        dist.barrier()
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
