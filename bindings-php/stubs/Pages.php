<?php

namespace Steadycall;

/**
 * A connection's nodes. After an error, iterating again asks for the same page.
 *
 * @implements \Iterator<int, mixed>
 */
final class Pages implements \Iterator
{
    /** Throws: only `Client::paginate` makes one. */
    public function __construct()
    {
    }

    /** Pass it as `cursor` to go on without missing a node. */
    public function cursor(): ?string
    {
    }

    public function rewind(): void
    {
    }

    public function valid(): bool
    {
    }

    public function key(): int
    {
    }

    public function current(): mixed
    {
    }

    public function next(): void
    {
    }
}
