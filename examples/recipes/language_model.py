"""A small byte-level language model, trained on the token shards that tokenize_text.py writes.

shardline train --data TOKENS --out RUN --model language_model:recipe --workers 0
"""

import torch
from torch import Tensor, nn

from shardline.shards import Sample
from shardline.training import Recipe

VOCABULARY = 256
CONTEXT = 64


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.attention_in(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        change: Tensor = self.mlp(x)
        return x + change


class LanguageModel(nn.Module):
    def __init__(self, width: int = 64, depth: int = 2, heads: int = 4) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Embedding(CONTEXT, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY, bias=False)
        self.head.weight = self.tokens.weight
        for embedding in (self.tokens, self.positions):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.positions(torch.arange(tokens.shape[1], device=tokens.device))
        logits: Tensor = self.head(self.norm(self.blocks(x)))
        return logits


def next_tokens(sample: Sample) -> tuple[Tensor, Tensor]:
    tokens = torch.tensor(list(sample.fields["tokens"]))
    return tokens[:-1], tokens[1:]


def recipe() -> Recipe:
    return Recipe(
        model=LanguageModel(),
        train_transform=next_tokens,
        loss=lambda logits, target: nn.functional.cross_entropy(logits.flatten(0, 1), target.flatten()),
        correct=lambda logits, target: logits.argmax(-1) == target,
        optimizer=lambda model, lr: torch.optim.AdamW(model.parameters(), lr, betas=(0.9, 0.95)),
        lr=3e-3,
    )
