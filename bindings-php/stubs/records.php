<?php

namespace Steadycall;

/** One attempt. It holds no token, variable or text of the server's. */
class Attempt
{
    public readonly int $number;
    /** What went wrong; null for a success. */
    public readonly ?string $kind;
    public readonly ?int $status;
    public readonly ?string $code;
    public readonly ?string $subCode;
    public readonly ?string $requestId;
    public readonly float $duration;
    /** Seconds until the next attempt, if one is planned. */
    public readonly ?float $wait;
    public readonly string $message;
}

/** A success, with all that is known of it. */
class Response
{
    /** GraphQL's `data`; for `http`, the body if it is JSON, else null. */
    public readonly mixed $data;
    public readonly mixed $extensions;
    /** Null when `reconcile` found the result. */
    public readonly ?int $status;
    /** @var array<string, string> With lower-case names. */
    public readonly array $headers;
    public readonly ?string $requestId;
    /** @var list<Attempt> */
    public readonly array $attempts;
    public readonly ?string $idempotencyKey;
    public readonly bool $reconciled;
    public readonly string $body;
}
