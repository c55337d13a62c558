"""What is particular to PHP's batches: keys, generators and destructors."""

from support.front_ends import PHP, execute
from support.scripted import OK

PRELUDE = """
$client = new Steadycall\\Client($argv[1]);
[$read, $write] = [['query' => '{ a }'], ['query' => 'mutation { a }']];
"""


def php(server, code):
    flags = ["-d", "display_errors=1", "-d", "log_errors=0"]
    done = execute([*PHP, *flags, "-r", PRELUDE + code, server.url])
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_results_keep_the_keys_of_any_iterable(serve):
    code = """
    $items = ['a' => $read, 9 => $read, 'b' => $read];
    unset($items[9]);
    foreach ([$items, new ArrayObject($items), (fn () => yield from $items)()] as $source) {
        echo json_encode(iterator_to_array($client->batch($source)));
    }"""
    assert php(serve(), code) == '{"a":{"ok":true},"b":{"ok":true}}' * 3


def test_a_source_s_exception_comes_after_the_results_before_it(serve):
    code = """
    $source = function () use ($write) {
        yield from [$write, $write];
        throw new LogicException('gone');
    };
    try { foreach ($client->batch($source()) as $key => $_) echo $key; }
    catch (LogicException $error) { echo $error->getMessage(); }"""
    assert php(serve(), code) == "01gone"


def test_writes_left_unread_and_batches_never_iterated_warn(serve):
    def answer(arrival):
        server.wait_for(2)
        return {"fault": "stall"} if b"mutation" in arrival.body else OK

    server = serve(answer)
    printed = php(server, "foreach ($client->batch([$read, $write]) as $_) break;")
    assert "index 1 may have been applied" in printed
    assert "never iterated" in php(server, "$client->batch([$write]);")


def test_a_source_that_reads_its_own_batch_or_exits_does_no_harm(serve):
    code = """
    $source = function () use (&$batch) { yield $batch->current(); };
    try { foreach ($batch = $client->batch($source()) as $_); }
    catch (Steadycall\\InputError $error) { echo $error->getMessage(); }
    $leaving = function () use ($read) { yield $read; exit(0); };
    foreach ($client->batch($leaving()) as $_) echo 'went on';"""
    assert php(serve(), code) == "a batch cannot be read from its own hook or items"


def test_memory_is_flat_over_a_long_batch(sandbox):
    class Shop:
        url = sandbox()

    code = """
    $source = function () use ($read) { for ($n = 0; $n < 3000; $n++) yield "key $n" => $read; };
    foreach ($client->batch($source()) as $_) if (++$seen == 500) $early = memory_get_usage();
    echo memory_get_usage() - $early;"""
    assert int(php(Shop, "$seen = 0;" + code)) < 50_000


def test_a_member_may_reassign_the_variables_that_hold_it(serve):
    code = """
    class Meddler implements JsonSerializable {
        function jsonSerialize(): mixed {
            $GLOBALS['variables'] = null;
            $GLOBALS['litter'] = array_map(fn ($n) => ["other$n" => $n, 'x' => 1], range(0, 99));
            return 1;
        }
    }
    $variables = ['a' => new Meddler(), 'b' => str_repeat('b', 2)];
    foreach ($client->batch([['query' => '{ a }', 'variables' => &$variables]]) as $result) {}"""
    server = serve()
    php(server, code)
    assert b'"variables":{"a":1,"b":"bb"}' in server.arrivals[0].body
