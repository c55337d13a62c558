//! A choice of settings as code in each language.

use steadycall::config::Dialect;
use steadycall_policy::Limits;

pub fn all(limits: Limits, jitter: &str) -> [(&'static str, String); 4] {
    let Limits { max_attempts, timeout, backoff, .. } = limits;
    let settings = |dialect: Dialect, quote: &str, form: fn(String, String) -> String| {
        let seconds =
            |time: f64| if dialect == Dialect::Camel { (time * 1000.0).round() } else { time };
        let values = [
            ("max_attempts", max_attempts.to_string()),
            ("base_delay", seconds(backoff.base_delay).to_string()),
            ("max_delay", seconds(backoff.max_delay).to_string()),
            ("jitter", format!("{quote}{jitter}{quote}")),
            ("timeout", seconds(timeout).to_string()),
        ];
        values.map(|(name, value)| form(dialect.spell(name), value)).concat()
    };
    let shell = settings(Dialect::Flag, "", |name, value| format!(" \\\n    {name}={value}"));
    let python = settings(Dialect::Snake, "\"", |name, value| format!("    {name}={value},\n"));
    let node = settings(Dialect::Camel, "'", |name, value| format!("  {name}: {value},\n"));
    let php = settings(Dialect::Snake, "'", |name, value| format!("    '{name}' => {value},\n"));
    [
        ("Shell", format!("steadycall call request.json{shell}")),
        ("Python", format!("client = Client(\n    endpoint,\n{python})")),
        ("Node", format!("const client = new Client(endpoint, {{\n{node}}});")),
        ("PHP", format!("use Steadycall\\Client;\n\n$client = new Client($endpoint, [\n{php}]);")),
    ]
}
