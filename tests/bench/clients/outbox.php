<?php

// Works on a journal, and prints the writes a second.

$query = 'mutation Create($input: OrderInput!) { createOrder(input: $input) { id number status } }';
[$name, $job] = [$argv[1], json_decode($argv[2], true)];
$options = ['api_key' => 'bench-token', 'profile' => 'prynt', 'ca_file' => $job['ca']];
$client = new Steadycall\Client($job['url'], ['journal' => $job['journal']] + $options);
$began = microtime(true);
for ($number = 0; $number < $job['count']; $number++) {
    $variables = ['input' => ['reference' => "order-$number", 'product' => 'flyer', 'quantity' => 500]];
    $id = ['operation_id' => getmypid() . "-$number"];
    if ($name === 'request') {
        $client->request($query, $variables, null, $id);
    } else {
        $client->journal()->enqueue($query, $variables, $id);
    }
}
if ($name === 'drain') {
    $began = microtime(true);
    $client->journal()->drain(['concurrency' => $job['at_once']])->delivered === $job['count'] or exit(1);
}
echo $job['count'] / (microtime(true) - $began);
