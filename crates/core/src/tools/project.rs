//! A session's project: read-only files, some of which instruct whoever works beside them.

use super::{Call, Outcome, Workspace};
use crate::layout::in_project;
use crate::metadata::notice;
use crate::path::MemoryPath;
use crate::pinned::readable;
use crate::prompt::instructions;
use crate::scan::{Clearance, withheld_line};

/// What a call needs from the project. Such a call runs on a tree of the project's files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProjectNeed {
    Contents(Vec<MemoryPath>),
    Listing(MemoryPath),
}

impl Call {
    pub fn project_need(&self) -> Option<ProjectNeed> {
        match self {
            Self::Read(arguments) if in_project(&arguments.path) => {
                let instructions = subfolders(&arguments.path).flat_map(instructions::candidates);
                Some(ProjectNeed::Contents(instructions.chain([arguments.path.clone()]).collect()))
            }
            Self::List(arguments) => {
                arguments.folder().ok()?.filter(in_project).map(ProjectNeed::Listing)
            }
            _ => None,
        }
    }
}

/// The folders between the project's root and `path`.
fn subfolders(path: &MemoryPath) -> impl Iterator<Item = &str> {
    path.as_str().match_indices('/').skip(1).map(|(at, _)| &path.as_str()[..at])
}

/// Appends the instructions of the folders above `path` that this epoch has not yet seen.
pub(super) fn discover(workspace: &Workspace<'_>, path: &MemoryPath, outcome: &mut Outcome) {
    for found in
        subfolders(path).filter_map(|folder| instructions::of_folder(workspace.tree, folder))
    {
        let Some(bytes) = workspace
            .tree
            .content(&found)
            .filter(|_| found != *path && !workspace.reads.has_met(&found))
        else {
            continue;
        };
        let (text, _) = readable(&found, bytes);
        let shown = match workspace.screening.clear(&text, true) {
            Clearance::Withheld(finding) => withheld_line(&found, &finding),
            _ => {
                instructions::cut(&found, &text, Some(0), workspace.instruction_cap).unwrap_or(text)
            }
        };
        outcome.text += &format!(
            "\n\n{}\n{shown}",
            notice(&format!("{found} gives the instructions for its folder:"))
        );
        outcome.reads.saw_whole(&found, bytes);
    }
}
