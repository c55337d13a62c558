<?php

namespace Steadycall;

/**
 * Each item's `data` or error, in order, under the item's own key.
 *
 * @implements \Iterator<mixed, array<string, mixed>|SteadycallError>
 */
final class Batch implements \Iterator
{
    public function rewind(): void
    {
    }

    public function valid(): bool
    {
    }

    public function key(): mixed
    {
    }

    public function current(): mixed
    {
    }

    public function next(): void
    {
    }
}
