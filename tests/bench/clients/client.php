<?php

// One PHP client. For each line of input it works that many seconds, and prints its count.

$query = 'query Order($id: ID!) { order(id: $id) { id number status customer { name email } } }';
$variables = ['id' => 'ord_1001'];
$job = json_decode($argv[2], true);
$expected = fn () => json_decode(file_get_contents($job['file']), true)['data'];

if ($job['at_once'] > 1) {
    [$run, $right] = [require __DIR__ . '/batches.php', $expected()];
    $requests = function (float $until) use ($query, $variables) {
        while (microtime(true) < $until) {
            yield ['query' => $query, 'variables' => $variables];
        }
    };
    while ($line = fgets(STDIN)) {
        [$began, $count] = [microtime(true), 0];
        $run($requests($began + (float) $line), function ($data) use (&$count, $right) {
            if ($count++ === 0 && $data !== $right) {
                throw new LogicException('the result is wrong');
            }
        });
        echo $count, ' ', microtime(true) - $began, "\n";
    }
    exit;
}

switch ($argv[1]) {
    case 'steadycall':
        $client = new Steadycall\Client($job['url'], ['api_key' => 'bench-token', 'ca_file' => $job['ca']]);
        $call = fn () => $client->request($query, $variables);
        break;
    case 'guzzle':
        require 'GuzzleHttp/autoload.php';
        $headers = ['Authorization' => 'Bearer bench-token'];
        $client = new GuzzleHttp\Client(['verify' => $job['ca'], 'headers' => $headers]);
        $post = fn () => $client->post($job['url'], ['json' => ['query' => $query, 'variables' => $variables]]);
        $call = fn () => json_decode((string) $post()->getBody(), true)['data'];
        break;
    case 'curl':
        $curl = curl_init($job['url']);
        curl_setopt_array($curl, [
            CURLOPT_CAINFO => $job['ca'],
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_HTTPHEADER => ['Authorization: Bearer bench-token', 'Content-Type: application/json'],
        ]);
        $call = function () use ($curl, $query, $variables) {
            curl_setopt($curl, CURLOPT_POSTFIELDS, json_encode(['query' => $query, 'variables' => $variables]));
            return json_decode(curl_exec($curl), true)['data'];
        };
        break;
    case 'encode':
        // An empty key is refused only after the whole body has been built.
        [$client, $large] = [new Steadycall\Client($job['url']), $expected()];
        $call = function () use ($client, $query, $large) {
            try {
                $client->request($query, $large, '');
            } catch (Steadycall\InputError $error) {
                return str_contains($error->getMessage(), 'idempotency_key') ? $large : null;
            }
        };
        break;
    case 'stock-encode':
        $large = $expected();
        $call = fn () => json_encode($large) ? $large : null;
        break;
}

if (($job['check'] ?? true) && $call() !== $expected()) {
    throw new LogicException('the result is wrong');
}
while ($line = fgets(STDIN)) {
    $began = microtime(true);
    for ($count = 0, $until = $began + (float) $line; microtime(true) < $until; $count++) {
        $call();
    }
    echo $count, ' ', microtime(true) - $began, "\n";
}
