//! All that tools consult besides the files, owned so that they can run off the async threads.

use soulkeep_core::access::Rights;
use soulkeep_core::capacity::RootLimits;
use soulkeep_core::limits::Limits;
use soulkeep_core::scan::Screening;
use soulkeep_core::tools::{Call, Outcome, Reads, Workspace};
use soulkeep_core::tree::Tree;
use soulkeep_store::bots::Bot;

use super::Tools;

#[derive(Clone)]
pub(crate) struct ToolContext {
    rights: Rights,
    limits: Limits,
    capacity: RootLimits,
    pub reads: Reads,
    pub page_chars: usize,
    screening: Screening,
    instruction_cap: usize,
    project: Option<String>,
}

impl Tools {
    pub(crate) fn context(
        &self,
        bot: &Bot,
        rights: Rights,
        reads: Reads,
        screening: Screening,
        project: Option<String>,
    ) -> ToolContext {
        ToolContext {
            rights,
            limits: bot.limits,
            capacity: self.memory.limits(),
            reads,
            page_chars: self.models.page_chars(bot),
            screening,
            instruction_cap: self.models.instruction_cap(bot),
            project,
        }
    }
}

impl ToolContext {
    pub fn for_call(self, call: Call) -> impl FnOnce(&Tree) -> Outcome + Send + 'static {
        move |tree| {
            let Self {
                ref rights,
                ref limits,
                capacity,
                ref reads,
                page_chars,
                ref screening,
                instruction_cap,
                ..
            } = self;
            call.run(&Workspace {
                tree,
                rights,
                limits,
                capacity,
                reads,
                page_chars,
                screening,
                instruction_cap,
                project: self.project.as_deref(),
            })
        }
    }
}
