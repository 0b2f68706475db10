"""Writes two small torch exports into a folder, one by each of torch's exporters. It needs torch and onnxscript."""

import sys
from pathlib import Path

import torch
from torch import nn


class Decoder(nn.Module):
    """Two layers of causal attention over padded tokens."""

    def __init__(self, width=64, heads=4, longest=48):
        super().__init__()
        self.heads, self.embedding, self.head = heads, nn.Embedding(500, width), nn.Linear(width, 500)
        self.register_buffer("positions", torch.randn(longest, width))
        self.layers = nn.ModuleList(
            nn.ModuleList([nn.LayerNorm(width), *(nn.Linear(width, width) for _ in range(4))]) for _ in range(2)
        )

    def forward(self, tokens, keep):
        batch, length = tokens.shape
        x = self.embedding(tokens) + self.positions[:length]
        is_later = torch.arange(length)[None, :] > torch.arange(length)[:, None]
        is_hidden = is_later[None, None] | (keep == 0)[:, None, None, :]
        for norm, *projections, out in self.layers:
            q, k, v = (each(norm(x)).reshape(batch, length, self.heads, -1).transpose(1, 2) for each in projections)
            scores = (q @ k.transpose(-1, -2) / 4).masked_fill(is_hidden, float("-inf"))
            x = x + out(nn.functional.gelu((scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, length, -1)))
        return self.head(x)


class Classifier(nn.Module):
    """A residual network with batch normalisation."""

    def __init__(self, width=16):
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, width, 3, stride=2), nn.Linear(width, 10)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.SiLU()) for _ in range(3)
        )

    def forward(self, image):
        x = self.stem(image)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x.mean((2, 3)).reshape(x.shape[0], -1)).softmax(-1)


def main():
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    tokens, axes = torch.randint(500, (2, 9)), {0: "batch", 1: "length"}
    torch.onnx.export(
        Decoder().eval(),
        (tokens, torch.ones_like(tokens)),
        folder / "decoder.onnx",
        input_names=["tokens", "keep"],
        dynamic_axes={"tokens": axes, "keep": axes},
        dynamo=False,
    )
    torch.onnx.export(
        Classifier().eval(),
        (torch.randn(2, 3, 32, 32),),
        folder / "classifier.onnx",
        dynamic_shapes=({0: torch.export.Dim("batch")},),
        external_data=True,
    )


if __name__ == "__main__":
    main()
