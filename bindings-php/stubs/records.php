<?php

namespace Steadycall;

/** One attempt. It holds no token, variable or text of the server's. */
class Attempt
{
    // generated: Attempt
    /** From 1; 0 for a warning about the journal. */
    public readonly int $number;
    /** What went wrong, unless it succeeded. */
    public readonly ?string $kind;
    public readonly ?int $status;
    public readonly ?string $code;
    public readonly ?string $subCode;
    public readonly ?string $requestId;
    public readonly float $duration;
    /** The wait before the next attempt, if one is planned. */
    public readonly ?float $wait;
    public readonly string $message;
    // generated: end
}

/** A success, with all that is known of it. */
class Response
{
    // generated: Response
    /** GraphQL's `data`; for `http`, the body if it is JSON. */
    public readonly mixed $data;
    public readonly mixed $extensions;
    /** There is none when `reconcile` found the result. */
    public readonly ?int $status;
    /** @var array<string, string> With lower-case names. */
    public readonly array $headers;
    public readonly ?string $requestId;
    /** @var list<Attempt> */
    public readonly array $attempts;
    public readonly ?string $idempotencyKey;
    /** Whether the result came from `reconcile`. */
    public readonly bool $reconciled;
    /** Whether it came from the journal, so that this call sent nothing. */
    public readonly bool $replayed;
    public readonly string $body;
    // generated: end
}

/** A write in the journal. Times are seconds since 1970. */
class Entry
{
    // generated: Entry
    public readonly string $operationId;
    /** @var 'pending'|'sending'|'done'|'failed'|'in_doubt'|'discarded' */
    public readonly string $state;
    /** @var 'not_applied'|'partial'|'unknown'|null There is none once it is done, or while it is being sent. */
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
    /** @var list<array<string, mixed>> */
    public readonly array $errors;
    // generated: end
}

/** What one drain did, and how many writes it left waiting. */
class Drained
{
    // generated: Drained
    public readonly int $delivered;
    public readonly int $failed;
    public readonly int $inDoubt;
    /** Not yet due, behind a failed or parked write, or another token's. */
    public readonly int $waiting;
    // generated: end
}
