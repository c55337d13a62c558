<?php

namespace Steadycall;

/**
 * Writes that are recorded now, and delivered by a worker.
 *
 * @phpstan-type EnqueueOptions array{
 *     // generated: enqueue options
 *     headers?: array<string, string>|null,
 *     idempotency?: 'auto'|'header'|'none'|null,
 *     key_lifetime?: int|float|null,
 *     idempotency_key?: string|null,
 *     operation_name?: string|null,
 *     operation_id?: string|null,
 *     group?: string|null,
 *     placeholders?: '?'|'$1'|'%s'|null,
 *     // generated: end
 * }
 * @phpstan-type DrainOptions array{
 *     logger?: \Psr\Log\LoggerInterface|null,
 *     on_attempt?: (callable(Attempt): mixed)|null,
 *     // generated: drain options
 *     headers?: array<string, string>|null,
 *     timeout?: int|float|null,
 *     deadline?: int|float|null,
 *     max_attempts?: int|null,
 *     base_delay?: int|float|null,
 *     max_delay?: int|float|null,
 *     jitter?: 'up'|'centered'|'full'|'none'|null,
 *     idempotency?: 'auto'|'header'|'none'|null,
 *     key_lifetime?: int|float|null,
 *     settle?: int|float|null,
 *     max_response_bytes?: int|null,
 *     concurrency?: int|null,
 *     stop_after?: int|float|null,
 *     // generated: end
 * }
 */
final class Journal
{
    /** Throws: only `Client::journal` makes one. */
    public function __construct()
    {
    }

    /**
     * Records a write under its `operation_id`, and sends nothing.
     *
     * @param EnqueueOptions $options
     * @throws SteadycallError
     */
    public function enqueue(string $query, array|object|null $variables, array $options): Entry
    {
    }

    /**
     * The SQL and parameters that enqueue a write, for you to run in your own transaction.
     *
     * @param EnqueueOptions $options
     * @return array{string, list<string>}
     * @throws SteadycallError
     */
    public function insert(string $query, array|object|null $variables, array $options): array
    {
    }

    /**
     * What became of a write.
     *
     * @throws SteadycallError
     */
    public function get(string $operationId): ?Entry
    {
    }

    /**
     * Delivers, through any outage, until nothing is left that can be delivered.
     *
     * @param DrainOptions|null $options
     * @throws SteadycallError
     */
    public function drain(?array $options = null): Drained
    {
    }
}
