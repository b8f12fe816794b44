//! The bot's changes that wait for an admin.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use soulkeep_core::text::excerpt;
use soulkeep_engine::memory::{Proposal, ProposalStatus};

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::commits::{attribution, message_url};
use crate::console::parts::icon::Icon;
use crate::console::parts::{diff, empty, heading, more, tabs, time};
use crate::console::ui::{BotUi, paging};

#[derive(Deserialize)]
pub struct Filter {
    status: Option<ProposalStatus>,
    cursor: Option<String>,
}

pub async fn page(ui: BotUi, Query(Filter { status, cursor }): Query<Filter>) -> Answer<Response> {
    let status = status.unwrap_or(ProposalStatus::Pending);
    let proposals = ui.engine.proposals.list(&ui.bot, Some(status), &paging(10, cursor)).await?;
    let tab = |name, query: &str, of| (name, ui.url(format!("/proposals{query}")), status == of);
    Ok(ui.page(Section::Proposals, || html! {
        (heading(ui.t("Proposals", "待审提案"), ui.t(
            "Changes that the bot may not make without an admin.",
            "需要管理员同意，机器人才能做出的改动。",
        ), ""))
        (tabs([
            tab(ui.t("Waiting", "待审核"), "", ProposalStatus::Pending),
            tab(ui.t("Accepted", "已接受"), "?status=accepted", ProposalStatus::Accepted),
            tab(ui.t("Rejected", "已拒绝"), "?status=rejected", ProposalStatus::Rejected),
        ]))
        @if proposals.items.is_empty() {
            (empty(Icon::REVIEW, ui.t("No proposals here", "这里没有提案"), html! {
                a href=(ui.url("/settings")) {
                    (ui.t("The settings say which of the bot's edits need approval.", "在设置中可以决定哪些修改需要审核。"))
                }
            }))
        }
        @for proposal in &proposals.items { (card(&ui, proposal)) }
        (more(&ui, "cursor", proposals.next_cursor.as_ref()))
    }))
}

fn card(ui: &BotUi, proposal: &Proposal) -> Markup {
    let decide = |label, verb: &str| {
        ui.action(label, "POST", ui.api(format!("/proposals/{}/{verb}", proposal.id)))
    };
    html! {
        article.card.stack {
            div.row {
                div.grow {
                    h2 { (excerpt(&proposal.message, 200)) }
                    p.meta {
                        span { (time(proposal.created_at)) }
                        (attribution(ui, &proposal.cause, message_url(ui, &proposal.cause)))
                        @if let Some(key) = &proposal.decided_by { span { (tr!(ui, "decided by {key}", "由 {key} 处理")) } }
                    }
                }
                @if let Some(commit) = proposal.commit {
                    a.button href=(ui.commit_url(commit)) { (Icon::COMMIT) code { (commit.short()) } }
                }
                @if proposal.status == ProposalStatus::Pending {
                    (decide(ui.t("Reject", "拒绝"), "reject").done(ui.t("Rejected.", "已拒绝。")))
                    (decide(ui.t("Accept", "接受"), "accept").primary().done(ui.t("Accepted and committed.", "已接受并提交。"))
                        .unless(json!({"commit": null}), ui.t("Accepted. Nothing changed, as the files already read so.", "已接受。文件本来就是这样，没有任何改动。")))
                }
            }
            (diff::unified(ui.lang, &proposal.diff, false, |_| html! {}))
        }
    }
}
