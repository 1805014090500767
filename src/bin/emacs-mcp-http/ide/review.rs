//! A host's own edit, put before the user. The host writes the file, and Emacs does not.

use std::time::Duration;

use mcp_server_native::protocol::{Id, Json};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use super::editor::Editor;

const TOOL: &str = "propose-edit";

/// The longest that the tool waits in one call.
const WAIT_SECONDS: u64 = 86_400;

/// How long the reply to a call that Emacs has run may take to follow that to a later one.
const STRAGGLING: Duration = Duration::from_secs(1);

pub enum Verdict {
    /// With the text to write.
    Accepted(String),
    Rejected,
    /// By the host, whose terminal asks the same question.
    Closed,
}

/// The reviews that one host has open.
#[derive(Default)]
pub struct Reviews(Mutex<Vec<Open>>);

/// Dropping this closes the review.
struct Open {
    name: String,
    request: Id,
    /// Takes the way to hand back the text as it stands.
    close: oneshot::Sender<oneshot::Sender<String>>,
}

#[derive(Deserialize)]
struct Replacement {
    line: usize,
    count: usize,
    text: String,
}

impl Reviews {
    /// Has the user review `content` for `file`, in place of any other review called `name`.
    pub async fn hold(
        &self,
        editor: &Editor,
        request: Id,
        name: &str,
        file: &str,
        content: &str,
    ) -> Result<Verdict, String> {
        let (close, mut closed) = oneshot::channel();
        self.close_where(|open| open.name == name || open.close.is_closed());
        self.0.lock().push(Open {
            name: name.to_owned(),
            request,
            close,
        });
        let proposal =
            json!({"file": file, "content": content, "external": true, "wait_seconds": 0});
        let mut proposing = std::pin::pin!(editor.call(TOOL, proposal));
        let id = tokio::select! {
            biased;
            result = &mut proposing => result?["proposal_id"].take(),
            // The policy may be asking the user, who has meanwhile answered in the terminal.
            closer = &mut closed => {
                drop(closer);
                abandon(editor, proposing).await;
                return Ok(Verdict::Closed);
            }
        };
        let withdraw = withdrawal(&id);
        // Dropping the wait withdraws the proposal too, even in a pause, but gives no text back.
        let mut decided = std::pin::pin!(decision(editor, &id));
        tokio::select! {
            result = &mut decided => match result {
                Ok(result) => verdict(content, &result),
                Err(problem) => {
                    let _ = editor.call(TOOL, withdraw).await;
                    Err(problem)
                }
            },
            closer = closed => {
                let result = editor.call(TOOL, withdraw).await.unwrap_or_default();
                if let (Ok(closer), Some(text)) = (closer, amended(content, &result)) {
                    let _ = closer.send(text);
                }
                Ok(Verdict::Closed)
            }
        }
    }

    /// Closes the review called `name`, and gives its text as the user has amended it so far.
    pub async fn close(&self, name: &str) -> Option<String> {
        let open = self.0.lock().extract_if(.., |it| it.name == name).last()?;
        let (closer, text) = oneshot::channel();
        open.close.send(closer).ok()?;
        text.await.ok()
    }

    pub fn cancel(&self, request: &Id) {
        self.close_where(|open| open.request == *request);
    }

    pub fn close_all(&self) {
        self.close_where(|_| true);
    }

    fn close_where(&self, wanted: impl Fn(&Open) -> bool) {
        self.0.lock().retain(|open| !wanted(open));
    }
}

fn withdrawal(id: &Json) -> Json {
    json!({"proposal_id": id, "withdraw": true})
}

/// Withdraws what `proposing` makes, unless that waits for a permission and is best cancelled.
///
/// To cancel at once could lose the id of a proposal that Emacs is just making.
async fn abandon(editor: &Editor, proposing: impl Future<Output = Result<Json, String>>) {
    let waits = async {
        editor.catch_up().await;
        tokio::time::sleep(STRAGGLING).await;
    };
    tokio::select! {
        biased;
        result = proposing => if let Ok(made) = result {
            let _ = editor.call(TOOL, withdrawal(&made["proposal_id"])).await;
        },
        () = waits => {}
    }
}

async fn decision(editor: &Editor, id: &Json) -> Result<Json, String> {
    loop {
        let wait = json!({"proposal_id": id, "wait_seconds": WAIT_SECONDS});
        let result = editor.call(TOOL, wait).await?;
        if result["status"] != "pending" {
            return Ok(result);
        }
    }
}

fn verdict(content: &str, result: &Json) -> Result<Verdict, String> {
    match result["status"].as_str() {
        Some("accepted" | "partial") => amended(content, result)
            .map(Verdict::Accepted)
            .ok_or_else(|| "The accepted text did not arrive whole from Emacs.".to_owned()),
        _ => Ok(Verdict::Rejected),
    }
}

/// `content` with the replacements of `result`, unless those are absent or do not fit it.
fn amended(content: &str, result: &Json) -> Option<String> {
    if result["truncated"] == true {
        return None;
    }
    let lines: Vec<_> = content.split_inclusive('\n').collect();
    let (mut text, mut next) = (String::with_capacity(content.len()), 0);
    for replacement in Vec::<Replacement>::deserialize(&result["replacements"]).ok()? {
        let start = replacement.line.checked_sub(1)?;
        text.extend(lines.get(next..start)?.iter().copied());
        text += &replacement.text;
        next = start.checked_add(replacement.count)?;
    }
    text.extend(lines.get(next..)?.iter().copied());
    Some(text)
}
