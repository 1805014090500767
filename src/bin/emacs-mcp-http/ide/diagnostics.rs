//! Diagnostics as Claude Code wants them. It asks before and after an edit, and reports the new ones.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcp_server_native::protocol::{Json, Object};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::editor::Editor;

/// The host drops the answer about a file that it is about to edit after half a second.
const BEFORE_EDIT: Duration = Duration::from_millis(250);

/// The agent waits meanwhile. It asks again after its next step, so a slower check is not lost.
const AFTER_EDIT: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Diagnostics {
    /// How the host spelt each file that it has asked about, since it matches them by that.
    spellings: Mutex<HashMap<PathBuf, String>>,
    /// The files of the latest result.
    latest: Mutex<Option<Object>>,
}

impl Diagnostics {
    /// Asks Emacs for those of the project's open files, and lets it `wait` for checks that are due.
    ///
    /// The tool is given no file. The host asks about every file that it edits, and that must not
    /// open each one in Emacs, or put a question to the user.
    pub async fn fetch(&self, editor: &Editor, wait: Duration) -> Result<Object, String> {
        let arguments = json!({"wait_seconds": wait.as_secs_f64()});
        let result = editor.call("get-diagnostics", arguments).await?;
        let files = result["files"].as_object().cloned().unwrap_or_default();
        *self.latest.lock() = Some(files.clone());
        Ok(files)
    }

    pub async fn of_all(&self, editor: &Editor) -> Result<Json, String> {
        let files = self.fetch(editor, AFTER_EDIT).await?;
        let spellings = self.spellings.lock();
        let entries = files.iter().map(|(name, file)| {
            let uri = spellings.get(&true_name(Path::new(name))).cloned();
            entry(&uri.unwrap_or_else(|| format!("file://{name}")), file)
        });
        Ok(entries.collect())
    }

    /// What is known now of the file at `uri`, or was last known if Emacs is slow to say.
    pub async fn of_one(&self, editor: &Editor, uri: &str) -> Result<Json, String> {
        let mut fetch = std::pin::pin!(self.fetch(editor, Duration::ZERO));
        let fetched = tokio::time::timeout(BEFORE_EDIT, &mut fetch).await;
        let latest = self.latest.lock().clone();
        let files = match (fetched, latest) {
            (Ok(files), _) => files?,
            (Err(_), Some(files)) => files,
            (Err(_), None) => fetch.await?,
        };
        let wanted = true_name(&path_in(uri));
        let found = (files.iter()).find(|(name, _)| true_name(Path::new(name)) == wanted);
        self.spellings.lock().insert(wanted, uri.to_owned());
        Ok(json!([entry(uri, found.map_or(&Json::Null, |it| it.1))]))
    }
}

/// The host puts a path after `file://` as it is, and its model may encode one.
fn path_in(uri: &str) -> PathBuf {
    let path = uri.strip_prefix("file://").unwrap_or(uri);
    let decoded = PathBuf::from(&*percent_decode_str(path).decode_utf8_lossy());
    if decoded.exists() && !Path::new(path).exists() {
        decoded
    } else {
        path.into()
    }
}

fn true_name(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn entry(uri: &str, file: &Json) -> Json {
    let found = file["diagnostics"].as_array().into_iter().flatten();
    json!({"uri": uri, "diagnostics": found.map(diagnostic).collect::<Json>()})
}

fn diagnostic(found: &Json) -> Json {
    let position = |line: &str, column: &str| {
        let line = found[line].as_u64().unwrap_or(1).saturating_sub(1);
        json!({"line": line, "character": found[column]})
    };
    let severity = match found["severity"].as_str() {
        Some("error") => "Error",
        Some("warning") => "Warning",
        _ => "Info",
    };
    json!({
        "message": found["message"],
        "severity": severity,
        "source": found["source"],
        "range": {"start": position("line", "column"), "end": position("end_line", "end_column")},
    })
}
