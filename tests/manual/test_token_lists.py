"""A table of token lists trains a Hugging Face model: through `pad=`, and through that library's collator."""

import pyarrow as pa
import tokenizers
import torch
import transformers
from torch.utils.data import DataLoader

import crossdock as cd

WORDS = {word: code for code, word in enumerate(["[PAD]", "good", "bad", "film"])}
TEXTS = [[1 + row % 2, *[3] * (row % 5)] for row in range(32)]
TABLE = pa.table(
    {"input_ids": TEXTS, "attention_mask": [[1] * len(text) for text in TEXTS], "labels": [0, 1] * 16}
)


def trained_on(batches):
    torch.manual_seed(0)
    sizes = {"vocab_size": 4, "dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 1}
    model = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig(**sizes))
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.02), []
    for batch in (batch for _ in range(10) for batch in batches):
        optimizer.zero_grad()
        losses.append(model(**batch).loss)
        losses[-1].backward()
        optimizer.step()
    return [loss.item() for loss in losses]


def test_pad_and_the_librarys_own_collator_train_alike(store):
    store.put(TABLE, name="reviews")
    padded = cd.get("reviews", framework="torch", pad={"input_ids": 0, "attention_mask": 0}, batch_size=8)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(WORDS, "[PAD]"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    rows = cd.get("reviews", framework="torch")
    collator = transformers.DataCollatorWithPadding(tokenizer)
    ours, theirs = map(
        trained_on, (padded, DataLoader(rows, 8, collate_fn=collator, generator=torch.Generator()))
    )
    assert ours == theirs
    assert ours[-1] < ours[0] / 10
