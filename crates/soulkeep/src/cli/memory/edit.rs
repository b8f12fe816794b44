//! `soulkeep memory edit`. Neither the person's draft nor a change made meanwhile is ever lost.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use reqwest::header::{HeaderMap, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use serde_json::json;
use soulkeep_core::path::MemoryPath;

use super::files::{Stored, unchanged};
use super::{Change, Memory};
use crate::api::types::{BotView, Problem};
use crate::cli::failure::{Outcome, Refusal, Stop};
use crate::cli::received::Received;
use crate::cli::target::variable;

impl Memory<'_> {
    pub fn edit(&self, change: &Change) -> Outcome {
        let path = MemoryPath::try_from(change.path.clone())?;
        // So that a missing bot is not taken for a missing file.
        let slug = self.client.get::<BotView>(&self.bot)?.slug.to_string();
        let (original, condition) = match self.read(&change.path, None) {
            Ok(Stored { bytes, etag }) => (bytes, (IF_MATCH, etag)),
            Err(error) if Refusal::has_status(&*error, 404) => {
                (Vec::new(), (IF_NONE_MATCH, HeaderValue::from_static("*")))
            }
            Err(error) => return Err(error),
        };

        // Removed only once it is known to hold nothing of value.
        let folder = tempfile::Builder::new()
            .prefix("soulkeep-edit-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?
            .keep();
        let draft = std::path::absolute(folder.join(path.file_name()))?;
        fs::write(&draft, &original)?;
        let edited = run_editor(&draft);
        let bytes = fs::read(&draft)
            .map_err(|error| format!("cannot read the draft {}: {error}", draft.display()))?;
        if bytes == original {
            // A failed editor may have left a swap file, which keeps the folder.
            let _ = fs::remove_file(&draft).and_then(|()| fs::remove_dir(&folder));
            edited?;
            return self.out.done(&json!({"changed": false}), &unchanged(change));
        }
        match edited.and_then(|()| self.write(change, bytes, HeaderMap::from_iter([condition]))) {
            Ok(written) => {
                let _ = fs::remove_dir_all(&folder);
                self.tell("Saved", change, &written)
            }
            Err(error) => Err(keeping(error, &draft, &slug, &change.path)),
        }
    }
}

/// Through a shell, as git does it, so that the variable may hold arguments.
fn run_editor(file: &Path) -> Outcome {
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or("vi".to_owned());
    let mut shell = Command::new("/bin/sh");
    let status = shell.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(file).status()?;
    match status.success() {
        true => Ok(()),
        false => {
            Err(format!("the editor `{editor}` failed ({status}), so nothing was saved").into())
        }
    }
}

/// The same kind of error, which also says where the draft is.
fn keeping(
    error: Box<dyn std::error::Error>,
    draft: &Path,
    slug: &str,
    path: &str,
) -> Box<dyn std::error::Error> {
    let draft = draft.display().to_string();
    let cause = match Refusal::has_status(&*error, 412) {
        true => format!(
            "{path} changed while you were editing, so nothing was saved. \
             `soulkeep memory log` shows who changed it"
        ),
        false => error.to_string(),
    };
    let (quoted_path, quoted_draft) = (crate::shell::word(path), crate::shell::word(&draft));
    let detail = format!(
        "{cause}\nYour version is kept in {draft}\n\
         To store it: soulkeep memory put -b {slug} {quoted_path} {quoted_draft}"
    );
    if let Some(Refusal(problem)) = error.downcast_ref() {
        let mut json = problem.json.as_object().cloned().unwrap_or_default();
        json.insert("detail".into(), detail.as_str().into());
        json.insert("draft".into(), draft.into());
        let typed = Problem { detail, ..problem.typed.clone() };
        return Refusal(Received { typed, json: json.into() }).into();
    }
    match error.downcast_ref() {
        Some(Stop::Unreachable(_)) => Stop::Unreachable(detail).into(),
        _ => detail.into(),
    }
}
