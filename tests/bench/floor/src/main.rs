//! One Rust client. For each line of input it works that many seconds, and prints its count.

use std::time::Instant;

use serde_json::{Value, json};
use steadycall::{Client, Options};

const QUERY: &str =
    "query Order($id: ID!) { order(id: $id) { id number status customer { name email } } }";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let job: Value = serde_json::from_str(&arguments[2]).unwrap();
    let [url, ca, file] = ["url", "ca", "file"].map(|name| job[name].as_str().unwrap());
    let at_once = job["at_once"].as_u64().unwrap();
    let body = std::fs::read_to_string(file).unwrap();
    let variables = json!({ "id": "ord_1001" });
    if arguments[1] == "steadycall" {
        let client = Client::new(url, Options::new().api_key("bench-token").ca_file(ca)).unwrap();
        let call = async || client.request(QUERY, variables.clone(), Options::new()).await.unwrap();
        assert_eq!(format!("{{\"data\":{}}}", call().await), body);
        return serve(at_once, call).await;
    }
    rustls::crypto::aws_lc_rs::default_provider().install_default().unwrap();
    let roots = reqwest::Certificate::from_pem_bundle(&std::fs::read(ca).unwrap()).unwrap();
    let client = reqwest::Client::builder().tls_certs_only(roots).build().unwrap();
    let (url, request): (reqwest::Url, _) =
        (url.parse().unwrap(), json!({ "query": QUERY, "variables": variables }));
    let call = async || {
        let post = client.post(url.clone()).bearer_auth("bench-token").body(request.to_string());
        post.send().await.unwrap().bytes().await.unwrap()
    };
    assert_eq!(call().await, body);
    serve(at_once, call).await;
}

async fn serve<T>(at_once: u64, call: impl AsyncFn() -> T) {
    for line in std::io::stdin().lines() {
        let (began, seconds) = (Instant::now(), line.unwrap().parse::<f64>().unwrap());
        let lane = async |_| {
            let mut count = 0;
            while began.elapsed().as_secs_f64() < seconds {
                call().await;
                count += 1;
            }
            count
        };
        let counts: Vec<u64> = futures_util::future::join_all((0..at_once).map(lane)).await;
        println!("{} {}", counts.iter().sum::<u64>(), began.elapsed().as_secs_f64());
    }
}
