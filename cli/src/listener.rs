//! Runs a server on loopback until the process ends.

use std::io;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use steadycall::Error;
use tokio::net::TcpListener;

use crate::report;

/// Gives the listener, and its address as a URL. Port 0 is any free one.
pub async fn bind(port: u16) -> io::Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

/// Prints the address, ending in `path`, as the first line.
pub fn run(port: u16, path: &str, serve: impl AsyncFnOnce(TcpListener)) -> Result<ExitCode, Error> {
    let listen = async {
        let (listener, url) = bind(port).await?;
        // It serves whether or not anybody reads its address.
        let _ = report::success(format!("{url}{path}\n").as_bytes());
        serve(listener).await;
        Ok(ExitCode::SUCCESS)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.and_then(|runtime| runtime.block_on(listen)).map_err(|why| {
        Error::input(format!("cannot listen on port {port}: {why}; choose another with --port"))
    })
}
