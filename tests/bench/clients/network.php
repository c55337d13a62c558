<?php

// Runs one job of network.py, and prints its seconds: for lone calls, the mean of one.

$job = json_decode($argv[2], true);
['url' => $url, 'query' => $query] = $job;
if ($argv[1] === 'steadycall') {
    $client = new Steadycall\Client($url, ['ca_file' => $job['ca']]);
    $call = fn () => $client->request($query);
    $batch = fn () => iterator_to_array(
        $client->batch(array_fill(0, $job['calls'], ['query' => $query]), ['concurrency' => $job['at_once']])
    );
    $pages = fn () => iterator_to_array($client->paginate($query), false);
} else {
    require 'GuzzleHttp/autoload.php';
    $client = new GuzzleHttp\Client(['verify' => $job['ca']]);
    $read = fn ($response) => json_decode($response->getBody(), true)['data'];
    $post = fn ($variables) => $client->post($url, ['json' => ['query' => $query, 'variables' => $variables]]);
    $call = fn ($variables = null) => $read($post($variables));
    $batch = function () use ($client, $job, $url, $query, $read) {
        $requests = array_fill(0, $job['calls'], fn () => $client->postAsync($url, ['json' => ['query' => $query]]));
        return array_map($read, GuzzleHttp\Pool::batch($client, $requests, ['concurrency' => $job['at_once']]));
    };
    $pages = function () use ($call) {
        $nodes = [];
        for ($info = ['hasNextPage' => true, 'endCursor' => null]; $info['hasNextPage']; $info = $page['pageInfo']) {
            $page = $call(['after' => $info['endCursor']])['orders'];
            array_push($nodes, ...$page['nodes']);
        }
        return $nodes;
    };
}

$timed = function (callable $work) {
    $began = microtime(true);
    $result = $work();
    return [microtime(true) - $began, $result];
};

if ($job['kind'] === 'lone') {
    $total = 0;
    for ($number = -$job['warm_ups']; $number < $job['calls']; $number++) {
        usleep((int) ($job['pause'] * 1e6));
        [$took] = $timed($call);
        $total += $number >= 0 ? $took : 0;
    }
    echo $total / $job['calls'];
} else {
    [$took, $results] = $timed($job['kind'] === 'batch' ? $batch : $pages);
    if (count(array_filter($results, 'is_array')) < 400) {
        throw new LogicException('the result is wrong');
    }
    echo $took;
}
