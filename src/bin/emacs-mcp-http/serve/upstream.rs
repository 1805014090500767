//! Connections to the server's socket.

use std::io;
use std::sync::Arc;

use axum::http::StatusCode;
use mcp_server_native::protocol::{Id, Incoming, Message, RpcError, decode};
use mcp_server_native::transport::discovery::Finder;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use super::refusal::Refusal;

#[derive(Clone)]
pub enum Upstream {
    /// Found anew for each connection, so that the gateway outlives a restart of Emacs.
    Server(Arc<Mutex<Finder>>),
    /// Code in this process that stands in for the server, and gets the far end of each connection.
    Adapter(Arc<dyn Fn(Link) + Send + Sync>),
}

pub struct Link {
    pub reader: Reader,
    pub writer: Writer,
}

pub struct Reader(BufReader<OwnedReadHalf>);

pub struct Writer(OwnedWriteHalf);

impl Upstream {
    pub fn new(finder: Finder) -> Self {
        Self::Server(Arc::new(Mutex::new(finder)))
    }

    pub fn adapter(serve: impl Fn(Link) + Send + Sync + 'static) -> Self {
        Self::Adapter(Arc::new(serve))
    }

    pub async fn connect(&self) -> Result<Link, Refusal> {
        let finder = match self {
            Self::Server(finder) => finder.clone(),
            Self::Adapter(serve) => {
                let (near, far) = UnixStream::pair().map_err(unavailable)?;
                serve(Link::over(far));
                return Ok(Link::over(near));
            }
        };
        let connect = async {
            let (stream, _) =
                tokio::task::spawn_blocking(move || finder.lock().connect()).await??;
            stream.set_nonblocking(true)?;
            UnixStream::from_std(stream)
        };
        connect.await.map(Link::over).map_err(unavailable)
    }
}

impl Link {
    fn over(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self {
            reader: Reader(BufReader::new(reader)),
            writer: Writer(writer),
        }
    }
}

impl Reader {
    /// The next line. What is read is lost if the future is dropped.
    pub async fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        match self.0.read_until(b'\n', &mut line).await? {
            0 => Err(io::Error::other("Emacs closed the connection")),
            _ => Ok(line),
        }
    }

    /// The next message. An error that answers no request is the server turning the connection away.
    pub async fn message(&mut self) -> io::Result<Message> {
        parse(&self.line().await?)
    }
}

impl Writer {
    pub async fn send(&mut self, message: &Message) -> io::Result<()> {
        self.0.write_all(&message.to_line()).await
    }
}

pub fn parse(line: &[u8]) -> io::Result<Message> {
    match decode(line) {
        Ok(Incoming::One(Message::Response {
            id: None,
            outcome: Err(error),
        })) => Err(io::Error::other(error.message)),
        Ok(Incoming::One(message)) => Ok(message),
        // A reply past the decoder's limits fails its own request, and not the whole session.
        Err(rejected) if rejected.id.is_some() => {
            let problem = format!("The reply cannot be passed on. {}", rejected.error);
            Ok(Message::Response {
                id: rejected.id,
                outcome: Err(RpcError::new(RpcError::INTERNAL, problem)),
            })
        }
        _ => Err(io::Error::other("Emacs sent a message that cannot be read")),
    }
}

pub fn unavailable(cause: io::Error) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

/// The answer to a request whose connection ended first. It may have run, so it is not sent again.
pub fn cut_off(id: Id, cause: &io::Error) -> Message {
    let message =
        format!("The request was cut off, and may or may not have had its effect: {cause}");
    Message::Response {
        id: Some(id),
        outcome: Err(RpcError::new(RpcError::INTERNAL, message)),
    }
}
