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

/// One of [`Wishes`] with its value, since a provider may refuse some values and take others.
#[derive(Clone, PartialEq)]
pub(crate) enum Wish {
    Temperature(f64),
    TopP(f64),
    Stop(Vec<String>),
    ToolChoice(ToolChoice),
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

    pub fn give_up(&mut self, wish: &Wish) {
        match wish {
            Wish::Temperature(value) => _ = self.temperature.take_if(|it| it == value),
            Wish::TopP(value) => _ = self.top_p.take_if(|it| it == value),
            Wish::Stop(value) if self.stop == *value => self.stop.clear(),
            Wish::ToolChoice(value) if self.tool_choice == *value => {
                self.tool_choice = ToolChoice::Auto
            }
            Wish::Stop(_) | Wish::ToolChoice(_) => {}
        }
    }

    /// Each that is sent, with the name of its field.
    pub fn sent(&self) -> impl Iterator<Item = (&'static str, Wish)> {
        let all = [
            ("temperature", self.temperature.map(Wish::Temperature)),
            ("top_p", self.top_p.map(Wish::TopP)),
            ("stop", (!self.stop.is_empty()).then(|| Wish::Stop(self.stop.clone()))),
            (
                "tool_choice",
                (self.tool_choice != ToolChoice::Auto)
                    .then(|| Wish::ToolChoice(self.tool_choice.clone())),
            ),
        ];
        all.into_iter().filter_map(|(name, wish)| Some((name, wish?)))
    }

    /// One that was sent, and that a provider's `refusal` names.
    pub fn named_in(&self, refusal: &str) -> Option<Wish> {
        let refusal = refusal.to_lowercase();
        self.sent().find(|(name, _)| refusal.contains(name)).map(|(_, wish)| wish)
    }
}
