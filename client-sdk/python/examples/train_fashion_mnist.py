"""Softmax regression on Fashion-MNIST (Xiao, Rasul and Vollgraf), with DistributedDataParallel.

    torchrun --nproc-per-node 4 train_fashion_mnist.py /usr/share/datasets/fashion-mnist

Nothing here is Tutti's but its name. With `--backend gloo` it prints the same figures.
"""

import argparse
import gzip
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel

PIXELS, CLASSES = 28 * 28, 10
BATCH, EPOCHS, RATE = 240, 5, 0.1


def read_idx(file: Path) -> Tensor:
    content = bytearray(gzip.decompress(file.read_bytes()))
    dimensions = content[3]
    return torch.frombuffer(content, dtype=torch.uint8, offset=4 + 4 * dimensions)


def load(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz").view(-1, PIXELS)
    return images, read_idx(folder / f"{part}-labels-idx1-ubyte.gz").long()


def train(folder: Path) -> None:
    rank, size = dist.get_rank(), dist.get_world_size()
    (images, labels), (test_images, test_labels) = load(folder, "train"), load(folder, "t10k")
    layer = torch.nn.Linear(PIXELS, CLASSES)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    model = DistributedDataParallel(layer)
    optimizer = torch.optim.SGD(model.parameters(), RATE)

    for epoch in range(1, EPOCHS + 1):
        for batch, answers in zip(torch.split(images, BATCH), torch.split(labels, BATCH), strict=True):
            # DDP averages over the ranks, whose shares may differ by a row.
            loss = cross_entropy(model(batch[rank::size] / 255), answers[rank::size], reduction="sum")
            optimizer.zero_grad()
            torch.autograd.backward(loss * size / len(batch))
            optimizer.step()
        if rank == 0:
            with torch.no_grad():
                scores = layer(test_images / 255)
            accuracy = (scores.argmax(1) == test_labels).float().mean()
            print(f"epoch {epoch} test loss {cross_entropy(scores, test_labels):.4f} accuracy {accuracy:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Trains on Fashion-MNIST.")
    parser.add_argument("folder", type=Path, help="holds the four gzipped IDX files")
    parser.add_argument("--backend", default="tutti")
    arguments = parser.parse_args()
    dist.init_process_group(arguments.backend)
    train(arguments.folder)
    dist.destroy_process_group()
