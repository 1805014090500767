//! The command that a host runs before and after its own file tools, and for each prompt.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use mcp_server_native::hosts::{Answer, Event, Hook, Host};
use mcp_server_native::protocol::{Json, Message, Revision, meta};
use mcp_server_native::transport::discovery::Finder;
use serde_json::json;

use crate::replay::directory_notice;

/// How long Emacs gets to turn to a hook. With the start of this program, that is within 100 ms.
const BUSY_PATIENCE: Duration = Duration::from_millis(80);
/// How long it then gets for a verdict, which may be the user's.
pub const VERDICT_PATIENCE: Duration = Duration::from_secs(110);
/// How long it gets for a note to the model, which the host can do without.
const NOTE_PATIENCE: Duration = Duration::from_secs(2);

const NO_VERDICT: &str = "Emacs began to check this call and gave no verdict. \
                          Ask the user to look at Emacs, then try again.";

enum News {
    Taken,
    Answered(Answer),
}

/// Serves the event on stdin. `patience` replaces [`BUSY_PATIENCE`].
pub fn run(
    host: Host,
    socket: Option<&str>,
    home: &Path,
    patience: Option<Duration>,
) -> io::Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let parsed = Hook::parse(host, &input).map_err(|error| {
        let name = host.program();
        io::Error::other(format!("This is not what {name} gives a hook: {error}."))
    });
    let Some(hook) = parsed? else {
        return Ok(());
    };
    let directory = hook.directory.as_deref().map(PathBuf::from);
    let directory = directory
        .filter(|path| path.is_absolute())
        .or_else(|| std::env::current_dir().ok());
    let lines = request(host, &hook, directory.as_deref());
    let finder = Finder::new(socket, home, directory);
    // Any step may block on a suspended Emacs, so none is on the thread that keeps the time.
    let (sender, news) = mpsc::channel();
    thread::Builder::new().spawn(move || converse(finder, &lines, &sender))?;
    let patience = patience.unwrap_or(BUSY_PATIENCE);
    match hook.output(host, &await_answer(&news, hook.event, patience)) {
        Some(output) => writeln!(io::stdout(), "{output}"),
        None => Ok(()),
    }
}

/// All that Emacs is sent. A stateless request needs no handshake, and the version tells Emacs
/// that this client is only passing by.
fn request(host: Host, hook: &Hook, directory: Option<&Path>) -> Vec<u8> {
    let mut params = json!(hook);
    params["_meta"] = json!({
        meta::PROTOCOL_VERSION: Revision::V2026_07_28.name(),
        meta::CLIENT_CAPABILITIES: {},
        meta::CLIENT_INFO: {"name": host.client_name(), "version": "hook"},
    });
    let request = Message::Request {
        id: 1.into(),
        method: Hook::METHOD.to_owned(),
        params,
    };
    let messages = directory.map(directory_notice).into_iter().chain([request]);
    messages.flat_map(|message| message.to_line()).collect()
}

fn converse(mut finder: Finder, lines: &[u8], news: &Sender<News>) -> Option<()> {
    let (mut stream, _) = finder.connect().ok()?;
    stream.write_all(lines).ok()?;
    for line in BufReader::new(stream).lines() {
        let mut message: Json = serde_json::from_str(&line.ok()?).ok()?;
        if message["method"] == Hook::TAKEN {
            news.send(News::Taken).ok()?;
        } else if message.get("method").is_none() {
            let answer = serde_json::from_value(message.get_mut("result")?.take()).ok()?;
            return news.send(News::Answered(answer)).ok();
        }
    }
    None
}

/// An Emacs that never turns to the hook lets the host go on. One that has must say so itself.
fn await_answer(news: &Receiver<News>, event: Event, patience: Duration) -> Answer {
    let Ok(News::Taken) = news.recv_timeout(patience) else {
        return Answer::default();
    };
    let patience = match event {
        Event::Before => VERDICT_PATIENCE,
        _ => NOTE_PATIENCE.max(patience),
    };
    match news.recv_timeout(patience) {
        Ok(News::Answered(answer)) => answer,
        _ => Answer {
            refusal: NO_VERDICT.to_owned(),
            ..Answer::default()
        },
    }
}
