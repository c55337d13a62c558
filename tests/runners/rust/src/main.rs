//! Runs one job through the Rust API: async, or with the argument `blocking`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use steadycall::config::{Dialect, Scope};
use steadycall::{Body, Client, Error, Item, Json, Lookup, Options, Response, blocking};
use tokio::runtime::Runtime;

type Printed = BTreeMap<&'static str, Box<RawValue>>;

#[derive(Deserialize)]
struct Job {
    endpoint: String,
    options: Value,
    call_options: Box<RawValue>,
    query: Option<String>,
    variables: Box<RawValue>,
    http: Option<Http>,
    reconcile: Option<Vec<String>>,
    /// How many calls to make, and the seconds to pause, for each burst.
    bursts: Vec<(u32, f64)>,
    batch: Option<Vec<Value>>,
    paginate: bool,
    journal: Option<String>,
}

#[derive(Deserialize)]
struct Http {
    method: String,
    path: String,
    query: Option<Value>,
    json: Option<Value>,
}

struct Runner {
    job: Job,
    /// How often `reconcile` or the token function was asked.
    lookups: Arc<AtomicUsize>,
    client: AnyClient,
}

enum AnyClient {
    Async(Client, Runtime),
    Blocking(blocking::Client),
}

/// Makes the same call on whichever client this is.
macro_rules! on_client {
    ($runner:expr, $($call:tt)*) => {
        match &$runner.client {
            AnyClient::Async(client, runtime) => runtime.block_on(client.$($call)*),
            AnyClient::Blocking(client) => client.$($call)*,
        }
    };
}

fn main() {
    let job: Job = serde_json::from_reader(std::io::stdin()).unwrap();
    let (lookups, mut printed) = (Arc::new(AtomicUsize::new(0)), Printed::new());
    let ended = Runner::new(job, lookups.clone()).and_then(|runner| runner.run(&mut printed));
    printed.extend(ended.err().map(|error| ("error", described(&error))));
    printed.insert("lookups", raw(&lookups.load(Ordering::Relaxed)));
    println!("{}", raw(&printed));
}

impl Runner {
    fn new(job: Job, lookups: Arc<AtomicUsize>) -> Result<Self, Error> {
        let mut given = job.options.clone();
        let tokens = given["api_key"].is_array().then(|| given["api_key"].take());
        let mut options = Options::from_json(&given.to_string(), Scope::Client, Dialect::Snake)?
            .on_attempt(|attempt| eprintln!("{}", attempt.message))
            .on_notice(|notice| eprintln!("{}", notice.message));
        if let Some(Value::Array(tokens)) = tokens {
            let asked = lookups.clone();
            options = options.api_key_from(move || {
                std::future::ready(next_answer(&tokens, &asked).as_str().map(Into::into))
            });
        }
        let client = if std::env::args().any(|argument| argument == "blocking") {
            AnyClient::Blocking(blocking::Client::new(&job.endpoint, options)?)
        } else {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            AnyClient::Async(Client::new(&job.endpoint, options)?, runtime.unwrap())
        };
        Ok(Self { job, lookups, client })
    }

    fn run(&self, printed: &mut Printed) -> Result<(), Error> {
        for (calls, pause) in &self.job.bursts {
            (0..*calls).try_for_each(|_| self.call().map(drop))?;
            std::thread::sleep(std::time::Duration::from_secs_f64(*pause));
        }
        let (name, value) = match (self.job.journal.as_deref(), &self.job.batch) {
            (Some("enqueue"), _) => {
                let (query, variables) = self.operation();
                let options = self.options(Scope::Enqueue)?;
                ("response", raw(&on_client!(self, journal().enqueue(query, variables, options))?))
            }
            (Some(_), _) => {
                ("response", raw(&on_client!(self, journal().drain(self.options(Scope::Drain)?))?))
            }
            (None, Some(items)) => ("results", raw(&self.batch(items)?)),
            (None, None) if self.job.paginate => return self.paginate(printed),
            (None, None) => ("response", raw(&self.call()?)),
        };
        printed.insert(name, value);
        Ok(())
    }

    fn call(&self) -> Result<Response, Error> {
        let mut options = self.options(Scope::Call)?;
        if let Some(answers) = self.job.reconcile.clone() {
            let asked = self.lookups.clone();
            options = options.reconcile(move || match next_answer(&answers, &asked).as_str() {
                "found" => Lookup::Found(json!({ "id": "found" }).into()),
                "found_null" => Lookup::Found(().into()),
                "absent" => Lookup::Absent,
                _ => Lookup::Unknown,
            });
        }
        let Some(Http { method, path, query, json }) = &self.job.http else {
            let (query, variables) = self.operation();
            return on_client!(self, execute(query, variables, options));
        };
        let body = json.clone().map_or(Body::Empty, |json| Body::Json(json.into()));
        on_client!(self, http(method, path, query.clone().unwrap_or_default(), body, options))
    }

    fn batch(&self, items: &[Value]) -> Result<Vec<Printed>, Error> {
        let (items, options) = (items.iter().cloned().map(item), self.options(Scope::Batch)?);
        let results: Vec<Result<Response<Value>, Error>> = match &self.client {
            AnyClient::Async(client, runtime) => {
                runtime.block_on(client.batch(stream::iter(items), options)?.collect())
            }
            AnyClient::Blocking(client) => client.batch(items, options)?.collect(),
        };
        let print = |result: Result<Response<Value>, Error>| match result {
            Ok(response) => [("data", raw(&response.data))].into(),
            Err(error) => [("error", described(&error))].into(),
        };
        Ok(results.into_iter().map(print).collect())
    }

    fn paginate(&self, printed: &mut Printed) -> Result<(), Error> {
        let ((query, variables), options) = (self.operation(), self.options(Scope::Pages)?);
        let (results, cursor): (Vec<Result<Value, Error>>, _) = match &self.client {
            AnyClient::Async(client, runtime) => {
                let mut pages = client.paginate(query, variables, options)?;
                (runtime.block_on(pages.by_ref().collect()), pages.cursor())
            }
            AnyClient::Blocking(client) => {
                let mut pages = client.paginate(query, variables, options)?;
                (pages.by_ref().collect(), pages.cursor())
            }
        };
        let nodes: Vec<_> = results.iter().flatten().collect();
        printed.extend([("results", raw(&nodes)), ("cursor", raw(&cursor))]);
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    fn operation(&self) -> (&str, Json) {
        (self.job.query.as_ref().unwrap(), Json::from(&*self.job.variables))
    }

    fn options(&self, scope: Scope) -> Result<Options, Error> {
        Options::from_json(self.job.call_options.get(), scope, Dialect::Snake)
    }
}

fn item(given: Value) -> Item {
    let Value::Object(mut fields) = given else { return Item::failed(Error::input("no object")) };
    let (query, variables) = (fields.remove("query"), fields.remove("variables"));
    let query = query.as_ref().and_then(Value::as_str).unwrap_or_default();
    match Options::from_json(&Value::Object(fields).to_string(), Scope::Call, Dialect::Snake) {
        Ok(options) => Item::new(query, variables.unwrap_or_default(), options),
        Err(error) => Item::failed(error),
    }
}

/// The last answer is repeated.
fn next_answer<'a, T>(answers: &'a [T], asked: &AtomicUsize) -> &'a T {
    &answers[asked.fetch_add(1, Ordering::Relaxed).min(answers.len() - 1)]
}

fn described(error: &Error) -> Box<RawValue> {
    let body = json!(String::from_utf8_lossy(&error.body));
    RawValue::from_string(format!("{{\"body\":{body},{}", &raw(error).get()[1..])).unwrap()
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).unwrap()
}
