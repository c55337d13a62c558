<?php

// Runs one job through the PHP extension, and prints the result under Python's names.

$input = stream_get_contents(STDIN);
$job = json_decode($input, true);
// As objects, so that an empty map stays one.
$variables = json_decode($input)->variables;
$result = ['lookups' => 0];

$toSnake = function (object $record) use (&$toSnake): array {
    $fields = [];
    foreach (get_object_vars($record) as $name => $value) {
        $snake = strtolower(preg_replace('/[A-Z]/', '_$0', $name));
        $fields[$snake] = $name === 'attempts' ? array_map($toSnake, $value) : $value;
    }
    return $fields;
};

$options = $job['call_options'];
if ($job['reconcile']) {
    $options['reconcile'] = function () use ($job, &$result) {
        return match ($job['reconcile'][min($result['lookups']++, count($job['reconcile']) - 1)]) {
            'found' => ['found' => ['id' => 'found']],
            'found_null' => ['found' => null],
            'absent' => ['absent' => true],
            'other' => null,
            'throw' => throw new LogicException('the look-up failed'),
        };
    };
}
$call = fn (Steadycall\Client $client) => $job['http']
    ? $client->http($job['http']['method'], $job['http']['path'], array_slice($job['http'], 2) + $options)
    : $client->execute($job['query'], $variables, null, $options);

$described = function (Steadycall\SteadycallError $error) use ($toSnake): array {
    // A look-up's own exception has a trace that PHP made, with its arguments.
    fwrite(STDERR, $error->getPrevious() ? '' : print_r($error, true));
    $category = strtolower(str_replace(['Steadycall\\', 'Error', 'InDoubt'], ['', '', 'in_doubt'], $error::class));
    return ['message' => $error->getMessage(), 'code' => $error->code(), 'category' => $category] + $toSnake($error);
};

$logger = new class {
    public function warning(string $message, array $context): void
    {
        fwrite(STDERR, "$message\n");
    }
};

$tokens = $job['options']['api_key'];
if (is_array($tokens)) {
    $job['options']['api_key'] = function () use ($tokens, &$result): string {
        return $tokens[min($result['lookups']++, count($tokens) - 1)];
    };
}

try {
    $client = new Steadycall\Client($job['endpoint'], $job['options'] + ['logger' => $logger]);
    fwrite(STDERR, print_r($client, true));
    foreach ($job['bursts'] as [$calls, $pause]) {
        for ($made = 0; $made < $calls; $made++) {
            $call($client);
        }
        usleep((int) ($pause * 1e6));
    }
    if ($job['journal']) {
        $write = $job['journal'] === 'enqueue' ? [$job['query'], $variables] : [];
        $result['response'] = $toSnake($client->journal()->{$job['journal']}(...[...$write, $options]));
    } elseif ($job['paginate']) {
        [$pages, $result['results']] = [$client->paginate($job['query'], $variables, $options), []];
        try {
            foreach ($pages as $number => $node) {
                $result['results'][$number] = $node;
            }
        } finally {
            $result['cursor'] = $pages->cursor();
        }
    } elseif ($job['batch'] === null) {
        $result['response'] = ['body' => null] + $toSnake($call($client));
    } else {
        $result['results'] = array_map(
            fn ($item) => is_array($item) ? ['data' => $item] : ['error' => $described($item)],
            iterator_to_array($client->batch($job['batch'], $options)),
        );
    }
} catch (Steadycall\SteadycallError $error) {
    $result['error'] = $described($error);
}
echo json_encode($result, JSON_THROW_ON_ERROR, 2048), "\n";
