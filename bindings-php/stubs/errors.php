<?php

namespace Steadycall;

/** The base of every error. */
class SteadycallError extends \RuntimeException
{
    // generated: SteadycallError
    public readonly string $kind;
    public readonly ?string $subCode;
    public readonly mixed $params;
    public readonly ?string $requestId;
    public readonly ?int $status;
    /** @var array<string, string> Of the last reply, with lower-case names. */
    public readonly array $headers;
    /** The last reply's body, with any token masked. */
    public readonly string $body;
    /** @var list<array<string, mixed>> */
    public readonly array $errors;
    public readonly mixed $data;
    /** @var 'not_applied'|'partial'|'unknown'|null What became of a write. A read has none. */
    public readonly ?string $outcome;
    /** @var list<Attempt> */
    public readonly array $attempts;
    public readonly ?string $idempotencyKey;
    /** How long to leave the service alone. */
    public readonly ?float $retryAfter;
    /** False when making the same call again could write twice. */
    public readonly bool $safeToRepeat;
    // generated: end

    public function code(): ?string
    {
    }

    public function subCode(): ?string
    {
    }
}

/** An option, endpoint or variable cannot be used. Nothing was sent. */
class InputError extends SteadycallError
{
}

/** The same call would fail again. */
class RefusedError extends SteadycallError
{
}

/** The call gave up, and is safe to make again later. */
class UnavailableError extends SteadycallError
{
}

/** A write may have been applied, wholly or in part. */
class InDoubtError extends SteadycallError
{
}
