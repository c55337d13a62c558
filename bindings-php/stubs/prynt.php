<?php

namespace Steadycall\Prynt;

/** Prynt's sample client. Set PRYNT_ENDPOINT and PRYNT_API_KEY. */
class PryntClient
{
    public function __construct()
    {
    }

    /** @throws PryntApiError */
    public function request(string $query, array|object|null $variables = null, ?string $idempotencyKey = null): array
    {
    }
}

/** At run time, another name for its parent. */
class PryntApiError extends \Steadycall\SteadycallError
{
}
