"""What is particular to PHP: its values, exceptions and callbacks."""

import json

import pytest
from support.front_ends import PHP, ROOT, execute
from support.scripted import OK

PRELUDE = """
enum Size { case Large; }
enum Paper: string { case Matt = 'matt'; }
class Money implements JsonSerializable { function jsonSerialize(): mixed { return '19.90'; } }
class Uuid { function __toString() { return 'u-1'; } }
class Line { public $a = 1; private $b = 2; public int $unset; }
$cycle = new stdClass(); $cycle->a = $cycle;
$client = new Steadycall\\Client($argv[1], ['base_delay' => 0]);
"""


def php(server, code):
    done = execute([*PHP, "-r", PRELUDE + code, server.url])
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ("[]", "{}"),
        ("['a' => [], 'b' => new stdClass(), 'c' => [1 => 'x']]", '{"a":[],"b":{},"c":{"1":"x"}}'),
        ("['a' => [Size::Large, Paper::Matt]]", '{"a":["Large","matt"]}'),
        ("['a' => [new Money(), new Uuid(), new Line()]]", '{"a":["19.90","u-1",{"a":1}]}'),
        ("['a' => new DateTime('2030-01-02 03:04 +01:00')]", '{"a":"2030-01-02T03:04:00+01:00"}'),
        (
            "['a' => array_filter([1, 0, 2]), 'b' => PHP_INT_MIN]",
            '{"a":{"0":1,"2":2},"b":-9223372036854775808}',
        ),
    ],
)
def test_values_are_sent_as_users_expect(variables, sent, serve):
    server = serve()
    php(server, f"$client->request('{{ ok }}', {variables});")
    assert server.arrivals[0].body.decode() == f'{{"query":"{{ ok }}","variables":{sent}}}'


@pytest.mark.parametrize(
    "value", ["NAN", '"\\xff"', "$cycle", "fopen('php://memory', 'r')", "fn () => 1"]
)
def test_a_value_that_cannot_be_sent_is_named(value, serve):
    server = serve()
    code = f"""try {{ $client->request('{{ ok }}', ['items' => [0, ['v' => {value}]]]); }}
        catch (Steadycall\\InputError $e) {{ echo $e->getMessage(); }}"""
    assert php(server, code).startswith("variables.items[1].v")
    assert server.arrivals == []


def test_data_is_what_json_decode_gives(serve):
    text = """{"7": 1, "07": 2, "-1": {}, "": [[], 1.0, -0.5e3], "-0": null, "a": 1, "a": "ż",
        "9223372036854775808": [9223372036854775807, 9223372036854775808, -9223372036854775808]}"""
    server = serve({"text": f'{{"data": {text}}}'})
    code = f"""$data = $client->request('{{ ok }}');
        var_export($data === json_decode('{text}', true, 9, JSON_BIGINT_AS_STRING));
        $data['-1'][] = 1; echo count($data[-1]);"""
    assert php(server, code) == "true1"


def test_exceptions_are_plain_and_read_only(serve):
    code = """function place($client) { $client->request('mutation { a }', idempotencyKey: 'k'); }
        try { place($client); } catch (RuntimeException $e) {
            $e = unserialize(serialize($e));
            try { $e->outcome = 'x'; } catch (Error $denied) {}
            echo json_encode([$e::class, $e->getLine(), array_column($e->getTrace(), 'function'),
                $e->outcome, $e->idempotencyKey, $e->attempts[0]->number, isset($denied)]);
        }"""
    expected = ["Steadycall\\InDoubtError", 9, ["request", "place"], "unknown", "k", 1, True]
    assert json.loads(php(serve({"fault": "drop"}), code)) == expected


def test_a_psr3_logger_gets_the_request_id(serve):
    server = serve({"status": 503, "headers": {"X-Request-ID": "r-1"}, "text": ""}, OK)
    code = """require 'Psr/Log/autoload.php';
        $logger = new class extends Psr\\Log\\AbstractLogger {
            function log($level, $message, array $context = []): void {
                echo $level, json_encode($context);
            }
        };
        $client->request('{ ok }', options: ['logger' => $logger]);"""
    assert php(server, code) == 'warning{"request_id":"r-1"}'


def test_a_hook_may_throw_call_the_client_or_exit(serve):
    server = serve({"status": 503, "text": ""}, OK)
    code = """$hook = function ($attempt) use ($client) {
            echo $attempt->status, json_encode($client->request('{ ok }'));
            throw new Exception();
        };
        echo json_encode($client->request('{ ok }', null, null, ['on_attempt' => $hook]));
        $client->request('{ ok }', null, null, ['on_attempt' => fn () => exit('bye')]);
        echo 'not reached';"""
    assert php(server, code) == '503{"ok":true}200{"ok":true}{"ok":true}bye'


def test_the_stubs_match_the_extension(serve):
    listing = """foreach (get_declared_classes() as $name) {
        if (stripos($name, 'Steadycall') !== 0 || stripos($name, 'PryntApiError')) continue;
        $class = new ReflectionClass($name);
        foreach ([...$class->getProperties(1), ...$class->getMethods(1)] as $member) {
            if ($member->class !== $name) continue;
            $names = $member instanceof ReflectionMethod ? $member->getParameters() : [];
            echo $name, ' ', $member->name, ' ', implode(',', array_column($names, 'name')), "\\n";
        }
    }"""
    stubs = "".join(f"require '{file}';" for file in sorted(ROOT.glob("bindings-php/stubs/*.php")))
    declared = execute(["php", "-r", stubs + listing]).stdout.splitlines()
    assert len(declared) > 30
    assert sorted(php(serve(), listing).splitlines()) == sorted(declared)
