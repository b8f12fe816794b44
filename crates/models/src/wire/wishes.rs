//! The optional fields of a request, each sent only where the provider takes it.

use soulkeep_core::sampling::ToolChoice;

use super::{Api, Target};
use crate::call::CallOptions;

#[derive(Clone, Default)]
pub(crate) struct Wishes {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub stop: Vec<String>,
    pub tool_choice: ToolChoice,
}

/// One of [`Wishes`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wish {
    Temperature,
    TopP,
    Stop,
    ToolChoice,
}

impl Wishes {
    /// Without what the provider is known to refuse.
    pub fn of(options: &CallOptions, target: &Target, has_tools: bool) -> Self {
        let mut wishes = Self {
            temperature: options.sampling.temperature,
            top_p: options.sampling.top_p,
            stop: options.sampling.stop.clone(),
            tool_choice: if has_tools { options.tool_choice.clone() } else { ToolChoice::Auto },
        };
        if target.api == Api::Anthropic {
            wishes.temperature = wishes.temperature.map(|it| it.min(1.0));
            wishes.top_p = wishes.top_p.filter(|_| wishes.temperature.is_none());
            wishes.stop.retain(|it| !it.trim().is_empty());
        } else if target.dialect.reasons {
            wishes.stop.clear();
            if !(has_tools && target.dialect.tools_without_reasoning) {
                (wishes.temperature, wishes.top_p) = (None, None);
            }
        }
        wishes
    }

    pub fn give_up(&mut self, wish: Wish) {
        match wish {
            Wish::Temperature => self.temperature = None,
            Wish::TopP => self.top_p = None,
            Wish::Stop => self.stop.clear(),
            Wish::ToolChoice => self.tool_choice = ToolChoice::Auto,
        }
    }

    /// One that was sent, and that a provider's `refusal` names.
    pub fn named_in(&self, refusal: &str) -> Option<Wish> {
        let refusal = refusal.to_lowercase();
        let sent = [
            (Wish::Temperature, "temperature", self.temperature.is_some()),
            (Wish::TopP, "top_p", self.top_p.is_some()),
            (Wish::Stop, "stop", !self.stop.is_empty()),
            (Wish::ToolChoice, "tool_choice", self.tool_choice != ToolChoice::Auto),
        ];
        sent.iter().find(|(_, name, is_sent)| *is_sent && refusal.contains(name)).map(|it| it.0)
    }
}
