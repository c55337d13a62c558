//! Runs one job through the Rust API: async, or with the argument `blocking`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use steadycall::config::{Dialect, Scope};
use steadycall::{Body, Client, Error, Json, Lookup, Options, Response, blocking};

#[derive(Deserialize)]
struct Job {
    endpoint: String,
    options: serde_json::Value,
    call_options: Box<RawValue>,
    query: Option<String>,
    variables: Box<RawValue>,
    http: Option<Http>,
    reconcile: Option<Vec<String>>,
    /// How many calls to make, and the seconds to pause, for each burst.
    bursts: Vec<(u32, f64)>,
}

#[derive(Deserialize)]
struct Http {
    method: String,
    path: String,
    query: Option<serde_json::Value>,
    json: Option<serde_json::Value>,
}

fn main() {
    let job: Job = serde_json::from_reader(std::io::stdin()).unwrap();
    let lookups = Arc::new(AtomicUsize::new(0));
    let (name, record) = match run(&job, lookups.clone()) {
        Ok(response) => ("response", serde_json::to_string(&response)),
        Err(error) => {
            let body = json!(String::from_utf8_lossy(&error.body));
            let with_body = |record: String| format!("{{\"body\":{body},{}", &record[1..]);
            ("error", serde_json::to_string(&error).map(with_body))
        }
    };
    println!("{{\"{name}\":{},\"lookups\":{lookups:?}}}", record.unwrap());
}

fn run(job: &Job, lookups: Arc<AtomicUsize>) -> Result<Response, Error> {
    let mut given = job.options.clone();
    let tokens = given["api_key"].is_array().then(|| given["api_key"].take());
    let mut options = Options::from_json(&given.to_string(), Scope::Client, Dialect::Snake)?
        .on_attempt(|attempt| eprintln!("{}", attempt.message));
    if let Some(serde_json::Value::Array(tokens)) = tokens {
        let asked = lookups.clone();
        options = options.api_key_from(move || {
            let token = &tokens[asked.fetch_add(1, Ordering::Relaxed).min(tokens.len() - 1)];
            std::future::ready(token.as_str().map(Into::into))
        });
    }
    let mut call_options = Options::from_json(job.call_options.get(), Scope::Call, Dialect::Snake)?;
    if let Some(answers) = job.reconcile.clone() {
        call_options = call_options.reconcile(move || {
            match &*answers[lookups.fetch_add(1, Ordering::Relaxed).min(answers.len() - 1)] {
                "found" => Lookup::Found(json!({ "id": "found" }).into()),
                "found_null" => Lookup::Found(().into()),
                "absent" => Lookup::Absent,
                _ => Lookup::Unknown,
            }
        });
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let is_blocking = std::env::args().any(|argument| argument == "blocking");
    let blocking = blocking::Client::new(&job.endpoint, options.clone())?;
    let client = Client::new(&job.endpoint, options)?;
    let call = || {
        let options = call_options.clone();
        let Some(Http { method, path, query, json }) = &job.http else {
            let (query, variables) = (job.query.as_ref().unwrap(), Json::from(&*job.variables));
            return match is_blocking {
                true => blocking.execute(query, variables, options),
                false => runtime.block_on(client.execute(query, variables, options)),
            };
        };
        let query = query.clone().unwrap_or_default();
        let body = json.clone().map_or(Body::Empty, |json| Body::Json(json.into()));
        match is_blocking {
            true => blocking.http(method, path, query, body, options),
            false => runtime.block_on(client.http(method, path, query, body, options)),
        }
    };
    for (calls, pause) in &job.bursts {
        (0..*calls).try_for_each(|_| call().map(drop))?;
        std::thread::sleep(std::time::Duration::from_secs_f64(*pause));
    }
    call()
}
