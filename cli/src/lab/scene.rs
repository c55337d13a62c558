//! The lost reply: one order by a naive loop, and one by steadycall, each to a shop of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use steadycall::{Client, Options};
use steadycall_lab::sandbox::{self, Config, GRAPHQL_PATH};
use tokio::task::JoinSet;

use super::common::{Failure, secret};
use crate::listener;

const ORDER: &str =
    r#"mutation { createOrder(input: { reference: "1001", quantity: 500 }) { id } }"#;
const NAIVE_TRIES: usize = 3;

pub async fn play() -> Result<Value, Failure> {
    let naive = Options::new().max_attempts(1_u32);
    let steady = Options::new().profile("prynt").base_delay(Duration::from_millis(100));
    Ok(json!({ "naive": order(naive, NAIVE_TRIES).await?, "steady": order(steady, 1).await? }))
}

async fn order(options: Options, tries: usize) -> Result<Value, Failure> {
    let ((listener, url), token) = (listener::bind(0).await?, secret()?);
    let config = Config {
        token: token.clone(),
        key_lifetime: Some(Duration::from_secs(60)),
        rate: None,
        faults: vec!["commit-drop".parse()?],
        chaos: 0.0,
        seed: 0,
    };
    let mut shop = JoinSet::new();
    shop.spawn(sandbox::serve(listener, config));
    let client =
        Client::new(&format!("{url}{GRAPHQL_PATH}"), options.api_key(token).shared_state("off"))?;

    let answered = Arc::new(Mutex::new(Vec::new()));
    let (mut key, noted) = (None, answered.clone());
    let noting = Options::new().on_attempt(move |attempt| {
        if let Ok(mut all) = noted.lock() {
            all.push(attempt.kind.is_none());
        }
    });
    for _ in 0..tries {
        if let Ok(response) = client.execute(ORDER, (), noting.clone()).await {
            key = response.idempotency_key;
            break;
        }
    }
    let list =
        client.request("{ orders { id reference product quantity } }", (), Options::new()).await?;
    Ok(json!({ "answered": *answered, "key": key, "orders": list.parse::<Value>()?["orders"] }))
}
