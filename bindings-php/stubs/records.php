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
    /** Whether it came from the journal, so that this call sent nothing. */
    public readonly bool $replayed;
    public readonly string $body;
}

/** A write in the journal. Times are seconds since 1970. */
class Entry
{
    public readonly string $operationId;
    /** @var 'pending'|'sending'|'done'|'failed'|'in_doubt'|'discarded' */
    public readonly string $state;
    public readonly ?string $outcome;
    public readonly string $origin;
    public readonly ?string $account;
    public readonly ?string $group;
    public readonly ?string $idempotencyKey;
    public readonly int $attemptCount;
    public readonly float $createdAt;
    public readonly ?float $firstSentAt;
    public readonly float $updatedAt;
    public readonly ?float $dueAt;
    public readonly ?string $problem;
    public readonly mixed $data;
    public readonly array $errors;
}

/** What one drain did, and how many writes it left waiting. */
class Drained
{
    public readonly int $delivered;
    public readonly int $failed;
    public readonly int $inDoubt;
    public readonly int $waiting;
}
