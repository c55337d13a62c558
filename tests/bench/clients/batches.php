<?php

// PHP's ways to make calls at once. Each takes the requests, and gives their data one by one.

$headers = ['Authorization: Bearer bench-token', 'Content-Type: application/json'];

return match ($argv[1]) {
    'steadycall' => (function () use ($job) {
        $client = new Steadycall\Client($job['url'], ['api_key' => 'bench-token', 'ca_file' => $job['ca']]);
        return function (Iterator $requests, callable $take) use ($client, $job) {
            foreach ($client->batch($requests, ['concurrency' => $job['at_once']]) as $data) {
                $take($data);
            }
        };
    })(),
    'guzzle-pool' => (function () use ($job) {
        require 'GuzzleHttp/autoload.php';
        $headers = ['Authorization' => 'Bearer bench-token'];
        $client = new GuzzleHttp\Client(['verify' => $job['ca'], 'headers' => $headers]);
        return function (Iterator $requests, callable $take) use ($client, $job) {
            $posts = function () use ($requests, $client, $job) {
                foreach ($requests as $request) {
                    yield fn () => $client->postAsync($job['url'], ['json' => $request]);
                }
            };
            $fulfilled = fn ($response) => $take(json_decode((string) $response->getBody(), true)['data']);
            $options = ['concurrency' => $job['at_once'], 'fulfilled' => $fulfilled];
            (new GuzzleHttp\Pool($client, $posts(), $options))->promise()->wait();
        };
    })(),
    'curl-multi' => (function () use ($job, $headers) {
        [$multi, $idle] = [curl_multi_init(), []];
        curl_multi_setopt($multi, CURLMOPT_MAXCONNECTS, $job['at_once']);
        while (count($idle) < $job['at_once']) {
            $options = [CURLOPT_CAINFO => $job['ca'], CURLOPT_RETURNTRANSFER => true, CURLOPT_HTTPHEADER => $headers];
            curl_setopt_array($idle[] = curl_init($job['url']), $options);
        }
        return function (Iterator $requests, callable $take) use ($multi, $idle, $job) {
            while ($requests->valid() || count($idle) < $job['at_once']) {
                for (; $idle && $requests->valid(); $requests->next()) {
                    curl_setopt($curl = array_pop($idle), CURLOPT_POSTFIELDS, json_encode($requests->current()));
                    curl_multi_add_handle($multi, $curl);
                }
                curl_multi_exec($multi, $running);
                while ($done = curl_multi_info_read($multi)) {
                    $take(json_decode(curl_multi_getcontent($idle[] = $done['handle']), true)['data']);
                    curl_multi_remove_handle($multi, $done['handle']);
                }
                if (!$idle || ($running && !$requests->valid())) {
                    curl_multi_select($multi);
                }
            }
        };
    })(),
};
