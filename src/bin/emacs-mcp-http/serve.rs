//! `serve`: the server's socket, offered as Streamable HTTP on loopback.
//!
//! The gateway keeps no protocol state but which HTTP response each message belongs on.

pub mod access;
pub mod endpoint;
mod mirrored;
pub mod refusal;
mod reply;
mod routes;
mod session;
mod stateless;
pub mod token;
pub mod upstream;

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mcp_server_native::transport::discovery::Finder;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use endpoint::Gateway;
use token::Token;
use upstream::Upstream;

/// Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 200;

pub struct Options {
    pub port: u16,
    pub socket: Option<String>,
    pub idle_timeout: Duration,
    pub watch_stdin: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            port: 8627,
            socket: None,
            idle_timeout: Duration::from_secs(30 * 60),
            watch_stdin: false,
        }
    }
}

/// Serves until the process is ended. The one line printed says where, and where the token is.
pub async fn run(options: Options) -> io::Result<()> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("HOME is not set"))?;
    let (token, source) = find_token(&home)?;
    let listener = bind(options.port).await?;
    let upstream = Upstream::new(Finder::new(options.socket.as_deref(), &home, None));
    let router = Gateway::new(token, upstream, options.idle_timeout).into_router();
    let address = listener.local_addr()?;
    println!(
        "Listening on http://{address}{} with the token in {source}",
        endpoint::PATH
    );
    let (mut stdin, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
    tokio::select! {
        () = accept(listener, router) => {}
        _ = tokio::io::copy(&mut stdin, &mut nowhere), if options.watch_stdin => {}
    }
    Ok(())
}

fn find_token(home: &Path) -> io::Result<(Token, String)> {
    if let Some(token) = Token::from_environment()? {
        return Ok((token, format!("${}", token::VARIABLE)));
    }
    let file = token::file(home);
    let token = Token::from_file(&file)
        .map_err(|error| io::Error::other(format!("{error}, or set {}", token::VARIABLE)))?;
    Ok((token, file.display().to_string()))
}

async fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        io::Error::other(format!(
            "cannot listen on port {port}: {error}. Choose another with --port or mcp-server-http-port"
        ))
    })
}

/// `axum::serve` bounds neither the number of connections nor the wait for a request.
pub async fn accept(mut listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(reply::PATIENCE)
            .serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(router.clone()),
            )
            .with_upgrades();
        tokio::spawn(async move {
            // A connection fails when its client goes away, which is no news.
            let _ = connection.await;
            drop(place);
        });
    }
}
