<?php

// A page that makes one call, with the client that its query string names.

$request = ['query' => 'query Order($id: ID!) { order(id: $id) { id } }', 'variables' => ['id' => 'ord_1001']];
if ($_SERVER['QUERY_STRING'] === 'steadycall') {
    $client = new Steadycall\Client(getenv('URL'), ['api_key' => 'bench-token', 'ca_file' => getenv('CA')]);
    $data = $client->request($request['query'], $request['variables']);
} else {
    $curl = curl_init(getenv('URL'));
    curl_setopt_array($curl, [
        CURLOPT_CAINFO => getenv('CA'),
        CURLOPT_RETURNTRANSFER => true,
        CURLOPT_HTTPHEADER => ['Authorization: Bearer bench-token', 'Content-Type: application/json'],
        CURLOPT_POSTFIELDS => json_encode($request),
    ]);
    $data = json_decode(curl_exec($curl), true)['data'];
}
echo $data['order']['id'] ?? throw new LogicException('the result is wrong');
