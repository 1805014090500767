//! What people and shell scripts ask of the bridge.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use mcp_server_native::protocol::{Incoming, Json, Message, Object, Revision, decode};
use mcp_server_native::transport::discovery::{Finder, records};
use serde_json::json;

use crate::relay::{RETRY_INTERVAL, report};

/// The handshake needs nothing of a busy Emacs, so silence means a suspended one.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);

pub fn list_sockets(home: &Path) -> io::Result<()> {
    let mut running = records(home);
    running.retain(|record| UnixStream::connect(&record.socket).is_ok());
    if running.is_empty() {
        report("No server is running. In Emacs, run M-x mcp-server-start-unix.");
    }
    running
        .iter()
        .try_for_each(|record| writeln!(io::stdout(), "{}", record.socket.display()))
}

/// A session that makes one request at a time.
pub struct Connection {
    stream: BufReader<UnixStream>,
    socket: PathBuf,
    server: Json,
    requests: u64,
}

impl Connection {
    pub fn open(
        mut finder: Finder,
        timeout: Duration,
        introduction: &[Message],
    ) -> io::Result<Self> {
        let began = Instant::now();
        let (stream, socket) = loop {
            match finder.connect() {
                Err(_) if began.elapsed() < timeout => thread::sleep(RETRY_INTERVAL),
                outcome => break outcome?,
            }
        };
        let mut connection = Self {
            stream: BufReader::new(stream),
            socket,
            server: Json::Null,
            requests: 0,
        };
        connection.shake_hands()?;
        for notice in introduction {
            connection.send(notice)?;
        }
        Ok(connection)
    }

    pub fn test(self) -> io::Result<()> {
        writeln!(
            io::stdout(),
            "Connected to {} {} at {}",
            text(&self.server["name"]),
            text(&self.server["version"]),
            self.socket.display()
        )
    }

    pub fn list_tools(mut self) -> io::Result<()> {
        let mut params = json!({});
        loop {
            let page = self.request("tools/list", params)?;
            for tool in page["tools"].as_array().into_iter().flatten() {
                let summary = first_sentence(text(&tool["description"]));
                writeln!(io::stdout(), "{:<23} {summary}", text(&tool["name"]))?;
            }
            match page.get("nextCursor") {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(()),
            }
        }
    }

    /// Prints text as it is, and other content as JSON.
    pub fn call(mut self, tool: &str, arguments: &Object) -> io::Result<()> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let content = result["content"].as_array().into_iter().flatten();
        let items: Vec<String> = content
            .map(|item| item["text"].as_str().map_or(item.to_string(), Into::into))
            .collect();
        if result["isError"] == true {
            return Err(io::Error::other(items.join("\n")));
        }
        writeln!(io::stdout(), "{}", items.join("\n"))
    }

    fn shake_hands(&mut self) -> io::Result<()> {
        let params = json!({
            "protocolVersion": Revision::LATEST_STATEFUL.name(),
            "capabilities": {},
            "clientInfo": {"name": "emacs-mcp", "version": env!("CARGO_PKG_VERSION")},
        });
        let stream = self.stream.get_ref();
        stream.set_read_timeout(Some(HANDSHAKE_PATIENCE))?;
        self.server = self.request("initialize", params)?["serverInfo"].clone();
        self.stream.get_ref().set_read_timeout(None)?;
        self.send(&Message::notification(
            "notifications/initialized",
            Json::Null,
        ))
    }

    pub fn request(&mut self, method: &str, params: Json) -> io::Result<Json> {
        self.requests += 1;
        self.send(&Message::Request {
            id: self.requests.into(),
            method: method.to_owned(),
            params,
        })?;
        loop {
            let mut line = Vec::new();
            if !matches!(self.stream.read_until(b'\n', &mut line), Ok(1..)) {
                return Err(self.silence());
            }
            let incoming = decode(&line).map_err(|rejected| io::Error::other(rejected.error))?;
            if let Incoming::One(Message::Response { outcome, .. }) = incoming {
                return outcome.map_err(io::Error::other);
            }
        }
    }

    fn send(&mut self, message: &Message) -> io::Result<()> {
        let sent = self.stream.get_mut().write_all(&message.to_line());
        sent.map_err(|_| self.silence())
    }

    fn silence(&self) -> io::Error {
        io::Error::other(format!(
            "The Emacs at {} gave no answer: it has stopped, or is suspended.",
            self.socket.display()
        ))
    }
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

fn first_sentence(description: &str) -> &str {
    let line = description.lines().next().unwrap_or_default();
    line.find(". ").map_or(line, |end| &line[..=end])
}
