//! `emacs-mcp-http`: MCP over HTTP in both directions, kept out of the Emacs process.

mod connect;
mod ide;
mod serve;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use lexopt::prelude::*;

const USAGE: &str = "\
Usage: emacs-mcp-http serve [--port N] [--idle-timeout SECONDS] [--watch-stdin] [SOCKET]
       emacs-mcp-http connect URL
       emacs-mcp-http ide SOCKET

serve     Offer Emacs's MCP server as Streamable HTTP at http://127.0.0.1:N/mcp.
          Requests must carry the bearer token in EMACS_MCP_TOKEN, or else the
          one generated into ~/.local/state/emacs-mcp/http-token.key.
  SOCKET                  A socket's path or a server's name (default: find one)
  --port N                The port; 0 takes a free one (default: 8627)
  --idle-timeout SECONDS  End a session that is unused this long (default: 1800)
  --watch-stdin           Exit when standard input closes

connect   Join standard input and output to the MCP server at URL.
          EMACS_MCP_HTTP_TOKEN holds a bearer token for it, and
          EMACS_MCP_HTTP_HEADERS more headers, one NAME: VALUE to a line.

ide       Make Emacs the editor of Claude Code, opencode and Gemini CLI, for the
          folders that each line of standard input lists in JSON.
          mcp-server-ide-mode runs this.

  -h, --help              Print this
  -V, --version           Print the version";

enum Command {
    Serve(serve::Options),
    Connect(String),
    Ide(String),
    Print(&'static str),
}

fn main() -> ExitCode {
    match parse(lexopt::Parser::from_env()).map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("emacs-mcp-http: {error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("emacs-mcp-http: {error}. Try --help.");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(options) => serve::run(options).await?,
            Command::Connect(url) => connect::run(&url).await?,
            Command::Ide(socket) => ide::run(&socket).await?,
            Command::Print(text) => println!("{text}"),
        }
        Ok(())
    });
    // A read of standard input cannot be cancelled, so waiting for it could last forever.
    runtime.shutdown_background();
    outcome
}

fn parse(mut parser: lexopt::Parser) -> Result<Command, lexopt::Error> {
    match parser.next()? {
        Some(Value(name)) if name == "serve" => parse_serve(parser),
        Some(Value(name)) if name == "connect" => {
            parse_operand(parser, Command::Connect, "connect needs a URL")
        }
        Some(Value(name)) if name == "ide" => {
            parse_operand(parser, Command::Ide, "ide needs a socket")
        }
        Some(Short('h') | Long("help")) => Ok(Command::Print(USAGE)),
        Some(Short('V') | Long("version")) => Ok(Command::Print(concat!(
            "emacs-mcp-http ",
            env!("CARGO_PKG_VERSION")
        ))),
        Some(other) => Err(other.unexpected()),
        None => Err("name a command, serve, connect or ide".into()),
    }
}

fn parse_serve(mut parser: lexopt::Parser) -> Result<Command, lexopt::Error> {
    let mut options = serve::Options::default();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("port") => options.port = parser.value()?.parse()?,
            Long("idle-timeout") => options.idle_timeout = parser.value()?.parse_with(seconds)?,
            Long("watch-stdin") => options.watch_stdin = true,
            Short('h') | Long("help") => return Ok(Command::Print(USAGE)),
            Value(socket) if options.socket.is_none() => options.socket = Some(socket.string()?),
            other => return Err(other.unexpected()),
        }
    }
    Ok(Command::Serve(options))
}

fn parse_operand(
    mut parser: lexopt::Parser,
    command: fn(String) -> Command,
    missing: &str,
) -> Result<Command, lexopt::Error> {
    let command = match parser.next()? {
        Some(Value(operand)) => command(operand.string()?),
        Some(Short('h') | Long("help")) => Command::Print(USAGE),
        _ => return Err(missing.into()),
    };
    parser
        .next()?
        .map_or(Ok(command), |extra| Err(extra.unexpected()))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.1..=1e9).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds, at least 0.1")
}
