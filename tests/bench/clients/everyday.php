<?php

// Pages through a list, or uploads a file, and prints the count and the seconds.

[, $name, $url, $query, $file] = $argv;
if ($name === 'steadycall') {
    $client = new Steadycall\Client($url);
    $upload = fn () => $client->request($query, null, null, ['files' => ['file' => $file]]);
    $nodes = fn () => $client->paginate($query);
} else {
    require 'GuzzleHttp/autoload.php';
    $client = new GuzzleHttp\Client();
    $post = fn (array $options) => json_decode($client->post($url, $options)->getBody(), true)['data'];
    $upload = fn () => $post(['expect' => false, 'multipart' => [
        ['name' => 'operations', 'contents' => json_encode(['query' => $query, 'variables' => ['file' => null]])],
        ['name' => 'map', 'contents' => '{"0":["variables.file"]}'],
        ['name' => '0', 'contents' => fopen($file, 'r')],
    ]]);
    $nodes = function () use ($post, $query) {
        for ($info = ['hasNextPage' => true, 'endCursor' => null]; $info['hasNextPage']; $info = $page['pageInfo']) {
            $page = $post(['json' => ['query' => $query, 'variables' => ['after' => $info['endCursor']]]])['orders'];
            yield from $page['nodes'];
        }
    };
}

$began = microtime(true);
echo $file ? count($upload()) : iterator_count($nodes()), ' ', microtime(true) - $began;
