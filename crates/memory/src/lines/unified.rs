//! Unified diffs, with file names and legacy text left readable.

use soulkeep_core::path::MemoryPath;
use soulkeep_core::text::Document;

/// One file before and after. A side is `None` where the file does not exist.
pub struct FileDiff<'a> {
    pub old: Option<(&'a MemoryPath, &'a [u8])>,
    pub new: Option<(&'a MemoryPath, &'a [u8])>,
}

pub fn unified_diff(file: &FileDiff<'_>) -> String {
    let (Some((from, _)), Some((to, _))) = (file.old.or(file.new), file.new.or(file.old)) else {
        return String::new();
    };
    let mut diff = format!("diff --git a/{from} b/{to}\n");
    match (file.old, file.new) {
        (None, _) => diff += "new file mode 100644\n",
        (_, None) => diff += "deleted file mode 100644\n",
        _ if from != to => diff += &format!("rename from {from}\nrename to {to}\n"),
        _ => {}
    }
    let [old, new] = [file.old, file.new].map(|side| side.map_or(&[][..], |(_, bytes)| bytes));
    if old == new {
        return diff;
    }
    let name = |prefix: &str, side: Option<(&MemoryPath, _)>| {
        side.map_or("/dev/null".to_owned(), |(path, _)| format!("{prefix}/{path}"))
    };
    let (old_name, new_name) = (name("a", file.old), name("b", file.new));
    match text_of(old).zip(text_of(new)).and_then(|(old, new)| body(&old, &new)) {
        None => diff + &format!("Binary files {old_name} and {new_name} differ\n"),
        Some(body) if body.is_empty() => diff + "Only the encoding differs\n",
        Some(body) => diff + &format!("--- {old_name}\n+++ {new_name}\n{body}"),
    }
}

/// UTF-8 stays exactly as it is, so that `git apply` takes the diff.
fn text_of(bytes: &[u8]) -> Option<String> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Some(text.to_owned()),
        _ => Document::decode(bytes).map(|document| document.raw().to_owned()),
    }
}

/// All the old lines go and all the new ones come, which is as true a diff as the shortest.
fn replacement(old: &str, new: &str) -> String {
    let [removed, added] = [old, new].map(|text| text.split_inclusive('\n').count());
    let mut body = format!("@@ -1,{removed} +1,{added} @@\n");
    for (sign, text) in [("-", old), ("+", new)] {
        body.extend(text.split_inclusive('\n').flat_map(|line| [sign, line]));
        if !text.ends_with('\n') {
            body += "\n\\ No newline at end of file\n";
        }
    }
    body
}

fn body(old: &str, new: &str) -> Option<String> {
    if !super::is_comparable(old.as_bytes(), new.as_bytes()) {
        return Some(replacement(old, new));
    }
    let mut body = Vec::new();
    let mut print =
        |_: git2::DiffDelta<'_>, _: Option<git2::DiffHunk<'_>>, line: git2::DiffLine<'_>| {
            if let origin @ ('+' | '-' | ' ') = line.origin() {
                body.push(origin as u8);
            }
            if line.origin() != 'F' {
                body.extend_from_slice(line.content());
            }
            true
        };
    super::patch(old.as_bytes(), new.as_bytes(), 3).ok()?.print(&mut print).ok()?;
    Some(String::from_utf8_lossy(&body).into_owned())
}
