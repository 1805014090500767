//! Joins an MCP host's stdio to the socket of the server in Emacs, and outlives that server.

mod commands;
mod hook;
mod interrupt;
mod lists;
mod offline;
mod options;
mod packet;
mod questions;
mod relay;
mod replay;
mod session;
mod setup;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use mcp_server_native::transport::discovery::Finder;

use lists::Lists;
use options::{Action, Options};
use relay::report;
use session::Session;

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    let options = match Options::from_environment() {
        Ok(options) => options,
        Err(error) => {
            report(format_args!("{error}\nTry emacs-mcp --help."));
            return ExitCode::from(BAD_USAGE);
        }
    };
    match run(options) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            report(error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(options: Options) -> io::Result<()> {
    let home = env::home_dir().ok_or_else(|| io::Error::other("Set HOME."))?;
    let directory = env::current_dir().ok();
    let finder = Finder::new(options.socket.as_deref(), &home, directory.clone());
    let tools = options.tools.as_ref();
    for name in tools.map(lists::not_built_in).unwrap_or_default() {
        report(format_args!(
            "--tools: {name} is no built-in group or tool, so it can match only one of your own."
        ));
    }
    let introduction = replay::introduction(directory.as_deref(), tools);
    let connect = |finder| commands::Connection::open(finder, options.timeout, &introduction);
    let (socket, patience) = (options.socket.as_deref(), options.hook_timeout);
    match &options.action {
        Action::Hook(host) => hook::run(*host, socket, &home, patience),
        Action::Setup(host) => setup::run(*host, &options.switches, socket, &home, patience),
        Action::Help => write!(io::stdout(), "{}", options::HELP),
        Action::Version => writeln!(io::stdout(), "emacs-mcp {}", env!("CARGO_PKG_VERSION")),
        Action::ListSockets => commands::list_sockets(&home),
        Action::TestConnection => connect(finder)?.test(),
        Action::Tools => connect(finder)?.list_tools(),
        Action::Interrupt => interrupt::run(connect(finder)?),
        Action::Call { tool, arguments } => connect(finder)?.call(tool, arguments),
        Action::Relay => {
            let session = Session::new(
                Lists::new(&home, &finder.socket_name(), tools.cloned()),
                introduction,
            );
            relay::run(finder, session, options.timeout, options.debug)
        }
    }
}
