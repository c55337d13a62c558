<?php

namespace Steadycall;

/**
 * Each item's `data` or error, in order, under the item's own key.
 *
 * @implements \Iterator<mixed, array<string, mixed>|SteadycallError>
 */
final class Batch implements \Iterator
{
    /** Throws: only `Client::batch` makes one. */
    public function __construct()
    {
    }

    /** Cancels what is under way, and warns of each write whose result was not read. */
    public function __destruct()
    {
    }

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
