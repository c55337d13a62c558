<?php

namespace Steadycall;

/**
 * A client for one endpoint. Its connections outlive the PHP request. Durations are seconds.
 *
 * @phpstan-type ClientOptions array{
 *     logger?: \Psr\Log\LoggerInterface|null,
 *     on_attempt?: (callable(Attempt): mixed)|null,
 *     // generated: client options
 *     api_key?: string|(callable(): string)|null,
 *     headers?: array<string, string>|null,
 *     profile?: string|null,
 *     timeout?: int|float|null,
 *     deadline?: int|float|null,
 *     max_attempts?: int|null,
 *     base_delay?: int|float|null,
 *     max_delay?: int|float|null,
 *     jitter?: 'up'|'centered'|'full'|'none'|null,
 *     idempotency?: 'auto'|'header'|'none'|null,
 *     key_lifetime?: int|float|null,
 *     settle?: int|float|null,
 *     rate?: string|null,
 *     shared_state?: string|null,
 *     journal?: string|null,
 *     account?: string|null,
 *     ca_file?: string|null,
 *     proxy?: string|null,
 *     allow_insecure_http?: bool|null,
 *     max_response_bytes?: int|null,
 *     // generated: end
 * }
 * @phpstan-type CallOptions array{
 *     logger?: \Psr\Log\LoggerInterface|null,
 *     on_attempt?: (callable(Attempt): mixed)|null,
 *     reconcile?: (callable(): (array{found: mixed}|array{absent: true}|null))|null,
 *     // generated: call options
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
 *     idempotency_key?: string|null,
 *     operation_name?: string|null,
 *     operation_id?: string|null,
 *     files?: array<string, string|array{path: string, name?: string, type?: string}>|null,
 *     // generated: end
 * }
 * @phpstan-type BatchOptions array{
 *     logger?: \Psr\Log\LoggerInterface|null,
 *     on_attempt?: (callable(Attempt): mixed)|null,
 *     // generated: batch options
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
 *     // generated: end
 * }
 * @phpstan-type PagesOptions array{
 *     logger?: \Psr\Log\LoggerInterface|null,
 *     on_attempt?: (callable(Attempt): mixed)|null,
 *     // generated: pages options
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
 *     operation_name?: string|null,
 *     connection?: string|null,
 *     cursor?: string|null,
 *     // generated: end
 * }
 */
class Client
{
    /** @param ClientOptions|null $options */
    public function __construct(string $endpoint, ?array $options = null)
    {
    }

    /**
     * Runs a GraphQL operation and returns its `data`. Integers beyond 64 bits come as strings.
     *
     * @param CallOptions|null $options
     * @throws SteadycallError
     */
    public function request(
        string $query,
        array|object|null $variables = null,
        ?string $idempotencyKey = null,
        ?array $options = null,
    ): mixed {
    }

    /**
     * As `request`, with the reply's details.
     *
     * @param CallOptions|null $options
     * @throws SteadycallError
     */
    public function execute(
        string $query,
        array|object|null $variables = null,
        ?string $idempotencyKey = null,
        ?array $options = null,
    ): Response {
    }

    /**
     * Makes a plain HTTP call. `$path` is appended to the endpoint's.
     *
     * @param array<string, mixed>|null $options A call's options, and `query`, `json` or `body`.
     * @throws SteadycallError
     */
    public function http(string $method, string $path, ?array $options = null): Response
    {
    }

    /**
     * Runs items several at once, as the result is iterated.
     *
     * @param iterable<array<string, mixed>> $items Each holds `query`, `variables` and a call's options.
     * @param BatchOptions|null $options
     * @throws SteadycallError
     */
    public function batch(iterable $items, ?array $options = null): Batch
    {
    }

    /**
     * The nodes of a Relay connection. Each page is fetched when it is needed.
     *
     * @param PagesOptions|null $options
     * @throws SteadycallError
     */
    public function paginate(string $query, array|object|null $variables = null, ?array $options = null): Pages
    {
    }

    /** Closes the connections that no other client is using. Later calls are refused. */
    public function close(): void
    {
    }

    /** The outbox of this endpoint and account. */
    public function journal(): Journal
    {
    }
}
