//! What a running session is told when its frozen prompt no longer matches the files.

use super::frozen_files;
use crate::access::Rights;
use crate::metadata::notice;
use crate::path::MemoryPath;
use crate::skills::{has_flagged_path, is_skill};
use crate::text::grouped;

/// Further skills are only counted.
const SKILLS_NAMED: usize = 20;

/// A file that other hands have changed since a session last heard.
#[derive(Debug, Clone)]
pub struct News {
    pub path: MemoryPath,
    pub existed: bool,
    pub exists: bool,
}

/// One line for each of the `changed` files that this audience's snapshots hold or list.
pub fn notices(rights: &Rights, changed: &[News]) -> Vec<String> {
    let frozen: Vec<String> = frozen_files(rights).map(|path| path.folded()).collect();
    let readable = || changed.iter().filter(|news| rights.may_read(&news.path));
    let pinned = readable().filter(|news| frozen.contains(&news.path.folded()));
    let mut lines = Vec::from_iter(pinned.map(|News { path, .. }| {
        format!("{path} has changed since this prompt was frozen. Read it if it matters here.")
    }));
    let skills = || readable().filter(|news| is_skill(&news.path) && (news.existed || news.exists));
    let named = skills().filter(|news| !has_flagged_path(&news.path)).filter_map(of_skill);
    let named = Vec::from_iter(named.take(SKILLS_NAMED));
    let more = skills().count() - named.len();
    lines.extend(named);
    if more > 0 {
        lines.push(format!(
            "{} more skills were added, changed or removed. list_files with the path skills names all that there are.",
            grouped(more)
        ));
    }
    lines.iter().map(|line| notice(line)).collect()
}

fn of_skill(News { path, existed, exists }: &News) -> Option<String> {
    let what = match (existed, exists) {
        (false, true) => {
            "is a new skill, added since this prompt was frozen. Read it if it may help"
        }
        (true, true) => "is a skill that has changed. Read it again before you use it",
        (true, false) => "is a skill that was removed. Do not use it any more",
        (false, false) => return None,
    };
    Some(format!("{path} {what}."))
}
