//! Buttons, forms and fields that change something. For a read key they are absent, or plain text.
//!
//! `actions.js` sends what their `data-` attributes describe.

use std::ops::RangeInclusive;

use maud::{Markup, Render, html};
use serde_json::Value;

use crate::console::ui::Ui;

/// One request to the API, sent by a button alone or by a form.
pub struct Action {
    allowed: bool,
    label: String,
    request: String,
    style: Option<&'static str>,
    body: Option<String>,
    question: Option<String>,
    done: Option<String>,
    go: Option<String>,
}

impl Ui {
    pub fn action(&self, label: &str, method: &str, url: impl AsRef<str>) -> Action {
        Action {
            allowed: self.may_change(),
            label: label.to_owned(),
            request: format!("{method} {}", url.as_ref()),
            style: None,
            body: None,
            question: None,
            done: None,
            go: None,
        }
    }

    /// `name` is the field's place in the request's JSON, such as `settings.language`.
    pub fn field<'a>(&self, name: &'a str, label: &'a str) -> Field<'a> {
        Field {
            editable: self.may_change(),
            name,
            label,
            control: Control::Text,
            value: String::new(),
            hint: "",
            placeholder: "",
            required: false,
            switch_words: [self.t("Off", "关"), self.t("On", "开")],
        }
    }
}

impl Action {
    pub fn primary(self) -> Self {
        Self { style: Some("primary"), ..self }
    }

    pub fn danger(self) -> Self {
        Self { style: Some("danger"), ..self }
    }

    pub fn body(self, body: Value) -> Self {
        Self { body: Some(body.to_string()), ..self }
    }

    pub fn confirm(self, question: impl Into<String>) -> Self {
        Self { question: Some(question.into()), ..self }
    }

    /// What the next page says.
    pub fn done(self, text: &str) -> Self {
        Self { done: Some(text.to_owned()), ..self }
    }

    /// The next page, in place of this one again. `{name}` stands for a field of the answer.
    pub fn go(self, url: impl Into<String>) -> Self {
        Self { go: Some(url.into()), ..self }
    }

    /// The request as a form, whose `fields` make up its body.
    pub fn form(self, fields: Markup) -> Markup {
        self.form_beside(fields, html! {})
    }

    /// Likewise, with `others` next to its button.
    pub fn form_beside(self, fields: Markup, others: impl Render) -> Markup {
        html! {
            @if self.allowed {
                form.stack method="post" data-api=(self.request) data-done=[&self.done] data-go=[&self.go] {
                    (fields)
                    p.notice.bad role="alert" hidden {}
                    div.row { button type="submit" class=[self.style] { (self.label) } (others) }
                }
            } @else {
                div.stack { (fields) }
            }
        }
    }
}

impl Render for Action {
    fn render(&self) -> Markup {
        html! {
            @if self.allowed {
                button type="button" class=[self.style] data-api=(self.request) data-body=[&self.body]
                    data-confirm=[&self.question] data-done=[&self.done] data-go=[&self.go] { (self.label) }
            }
        }
    }
}

/// One that is left empty is sent as null.
pub struct Field<'a> {
    editable: bool,
    name: &'a str,
    label: &'a str,
    control: Control<'a>,
    value: String,
    hint: &'a str,
    placeholder: &'a str,
    required: bool,
    switch_words: [&'static str; 2],
}

enum Control<'a> {
    Text,
    Secret,
    Number(RangeInclusive<u32>),
    /// Each option's value and name.
    Choice(Vec<(&'a str, &'a str)>),
    Switch(bool),
}

impl<'a> Field<'a> {
    pub fn value(self, value: impl ToString) -> Self {
        Self { value: value.to_string(), ..self }
    }

    pub fn hint(self, hint: &'a str) -> Self {
        Self { hint, ..self }
    }

    /// What an empty field means, or an example.
    pub fn placeholder(self, placeholder: &'a str) -> Self {
        Self { placeholder, ..self }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn secret(self) -> Self {
        Self { control: Control::Secret, ..self }
    }

    pub fn number(self, range: RangeInclusive<u32>) -> Self {
        Self { control: Control::Number(range), ..self }
    }

    pub fn choice(self, options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self { control: Control::Choice(options.into_iter().collect()), ..self }
    }

    pub fn switch(self, on: bool) -> Self {
        Self { control: Control::Switch(on), ..self }
    }

    fn control(&self) -> Markup {
        let Self { name, value, placeholder, required, .. } = self;
        html! {
            @match &self.control {
                Control::Text => {
                    input name=(name) value=(value) placeholder=(placeholder) required[*required] autocomplete="off";
                }
                Control::Secret => {
                    input type="password" name=(name) required[*required] autocomplete="new-password";
                }
                Control::Number(range) => {
                    input type="number" name=(name) value=(value) placeholder=(placeholder) required[*required]
                        min=(range.start()) max=(range.end()) autocomplete="off";
                }
                Control::Choice(options) => {
                    select name=(name) autocomplete="off" {
                        @for (option, text) in options {
                            option value=(option) selected[option == value] { (text) }
                        }
                    }
                }
                Control::Switch(on) => { input type="checkbox" name=(name) checked[*on] autocomplete="off"; }
            }
        }
    }

    fn as_text(&self) -> &str {
        match &self.control {
            Control::Choice(options) => options
                .iter()
                .find(|(option, _)| *option == self.value)
                .map_or(&self.value, |(_, text)| text),
            Control::Switch(on) => self.switch_words[usize::from(*on)],
            _ if self.value.is_empty() => self.placeholder,
            _ => &self.value,
        }
    }
}

impl Render for Field<'_> {
    fn render(&self) -> Markup {
        let hint = html! { @if !self.hint.is_empty() { span.hint { (self.hint) } } };
        html! {
            @if self.editable {
                label.field.switch[matches!(self.control, Control::Switch(_))] {
                    span.label { (self.label) } (self.control()) (hint)
                }
            } @else {
                div.field { span.label { (self.label) } span { (self.as_text()) } (hint) }
            }
        }
    }
}
