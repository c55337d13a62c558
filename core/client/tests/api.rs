//! What is particular to Rust's API. The shared tests run it through `tests/runners/rust`.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering};

use steadycall::{Category, ErrorKind, Item, Options, blocking::Client};

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Order {
    id: u32,
}

/// A server that gives each request this body, or never answers.
fn client(body: Option<&'static str>, options: Options) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            if let Some(body) = body {
                let head = format!("connection: close\r\ncontent-length: {}", body.len());
                let _ = write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}");
            }
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    Client::new(&url, options.shared_state("off")).unwrap()
}

fn write(options: Options) -> [Item; 1] {
    [Item::new("mutation { id }", (), options)]
}

#[test]
fn data_of_another_shape_is_kept_with_its_key() {
    let client = client(Some(r#"{"data":{"id":"x"}}"#), Options::new());
    let items = write(Options::new().idempotency_key("k"));
    let error =
        client.batch::<Order, _>(items, Options::new()).unwrap().next().unwrap().unwrap_err();
    assert_eq!(error.data.as_ref().unwrap().as_str(), r#"{"id":"x"}"#);
    assert_eq!((error.idempotency_key.as_deref(), error.safe_to_repeat), (Some("k"), false));
}

#[test]
fn an_item_refuses_a_function() {
    let (client, items) = (client(None, Options::new()), write(Options::new().on_attempt(|_| {})));
    let result = client.batch::<Order, _>(items, Options::new()).unwrap().next().unwrap();
    assert_eq!(result.unwrap_err().category, Category::Input);
}

#[test]
fn a_blocking_batch_inside_a_runtime_gets_its_token() {
    let options = Options::new().api_key_from(|| async { Some("token".into()) });
    let client = client(Some(r#"{"data":{"id":1}}"#), options);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let result = runtime.block_on(async {
        client.batch::<Order, _>(write(Options::new()), Options::new()).unwrap().next()
    });
    assert_eq!(result.unwrap().unwrap().data, Order { id: 1 });
}

#[test]
fn a_condition_that_is_true_only_once_stops_the_call() {
    let asked = AtomicU32::new(0);
    let options = Options::new().stop_when(move || asked.fetch_add(1, Ordering::Relaxed) == 2);
    let error = client(None, Options::new()).request("{ id }", (), options).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cancelled);
}
