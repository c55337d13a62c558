"""Replies of several shapes and sizes, the same on every run."""

import json
import random

SIZES = {"200 B": 200, "50 KB": 50_000, "2 MB": 2_000_000, "20 MB": 20_000_000}
WORDS = [
    "flyer",
    "poster",
    "matt",
    "gloss",
    "folded",
    "rush",
    "proof",
    "sample",
    "reprint",
    "banner",
    "label",
    "card",
]
FOREIGN = [
    "zażółć",
    "gęślą",
    "jaźń",
    "größe",
    "übung",
    "привет",
    "заказ",
    "注文",
    "印刷",
    "納期",
    "😀",
    "señor",
]


def order(rng, number):
    return {
        "id": f"ord_{rng.getrandbits(48):012x}",
        "number": 100_000 + number,
        "status": rng.choice(["PAID", "PRINTING", "SHIPPED"]),
        "createdAt": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T10:00:00Z",
        "express": rng.random() < 0.2,
        "note": " ".join(rng.choices(WORDS, k=6)) if rng.random() < 0.5 else None,
        "customer": {"name": rng.choice(WORDS).title(), "email": f"c{number}@example.com"},
        "lines": [
            {"sku": f"SKU-{rng.randint(1, 9999)}", "quantity": rng.randint(1, 5000), "price": price}
            for price in (round(rng.uniform(1, 500), 2) for _ in range(rng.randint(1, 3)))
        ],
    }


def escapes(rng, number):
    html = "".join(f'<p class="{word}">\t{word}\\</p>\n' for word in rng.choices(WORDS, k=5))
    return {"id": number, "html": html, "title": " ".join(rng.choices(FOREIGN, k=3))}


def text(rng, number):
    return {
        "id": number,
        "title": rng.choice(FOREIGN),
        "body": " ".join(rng.choices(FOREIGN, k=20)),
    }


def floats(rng, number):
    return {"id": number, "path": [[rng.uniform(-180, 180), rng.random()] for _ in range(8)]}


def deep(rng, number):
    node = {"id": number}
    for _ in range(rng.randint(10, 30)):
        node = {"name": rng.choice(WORDS), "children": [node]}
    return node


SHAPES = {"orders": order, "escapes": escapes, "non-ASCII": text, "floats": floats, "deep": deep}


def reply(shape, size):
    """A body of about `size` bytes."""
    if size <= 200:
        created = {
            key: value for key, value in order(random.Random(1), 1).items() if key != "lines"
        }
        return json.dumps({"data": {"order": created}}, separators=(",", ":")).encode()
    rng, items, length = random.Random(size), [], 0
    while length < size:
        item = SHAPES[shape](rng, len(items))
        items.append(
            json.dumps(item, separators=(",", ":"), ensure_ascii=shape == "escapes").encode()
        )
        length += len(items[-1]) + 1
    return b'{"data":{"items":[' + b",".join(items) + b"]}}"
