use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use soulkeep_engine::channels::{
    Approval, ChannelPatch, DeliveryStatus, NewChannel, PairingStatus,
};
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Input, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{ChannelView, Delivery, Page, Pairing};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_channel, list_channels))
        .routes(routes!(get_channel, patch_channel, delete_channel))
        .routes(routes!(list_pairings))
        .routes(routes!(approve_pairing))
        .routes(routes!(block_pairing))
        .routes(routes!(delete_pairing))
        .routes(routes!(list_deliveries))
        .routes(routes!(delete_delivery))
        .routes(routes!(retry_delivery))
}

/// Connect the bot to a chat platform.
#[utoipa::path(post, path = "/v1/bots/{bot}/channels", tag = "channels", request_body = NewChannel, responses((status = 201, body = ChannelView)))]
async fn create_channel(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    Input(new): Input<NewChannel>,
) -> Answer<(StatusCode, Json<ChannelView>)> {
    Ok((StatusCode::CREATED, Json(engine.channels.create(&bot, new).await?.into())))
}

/// List the bot's channels.
#[utoipa::path(get, path = "/v1/bots/{bot}/channels", tag = "channels", params(Paging), responses((status = 200, body = Page<ChannelView>)))]
async fn list_channels(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<ChannelView>>> {
    Ok(Json(engine.channels.list(&bot, &paging).await?.into()))
}

/// Get a channel.
#[utoipa::path(get, path = "/v1/bots/{bot}/channels/{channel}", tag = "channels", responses((status = 200, body = ChannelView)))]
async fn get_channel(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
) -> Answer<Json<ChannelView>> {
    Ok(Json(
        engine.channels.get(&bot, segments.id("channel", Code::ChannelNotFound)?).await?.into(),
    ))
}

/// Change a channel's settings or credentials.
#[utoipa::path(patch, path = "/v1/bots/{bot}/channels/{channel}", tag = "channels", request_body = ChannelPatch, responses((status = 200, body = ChannelView)))]
async fn patch_channel(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
    Input(patch): Input<ChannelPatch>,
) -> Answer<Json<ChannelView>> {
    Ok(Json(
        engine
            .channels
            .patch(&bot, segments.id("channel", Code::ChannelNotFound)?, patch)
            .await?
            .into(),
    ))
}

/// Delete a channel with its secrets. Its sessions stay.
#[utoipa::path(delete, path = "/v1/bots/{bot}/channels/{channel}", tag = "channels", responses((status = 204)))]
async fn delete_channel(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.channels.delete(&bot, segments.id("channel", Code::ChannelNotFound)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PairingFilter {
    #[param(inline)]
    status: Option<PairingStatus>,
}

/// List the people and groups that have asked to talk, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/pairings", tag = "channels", params(PairingFilter, Paging), responses((status = 200, body = Page<Pairing>)))]
async fn list_pairings(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(filter): Query<PairingFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Pairing>>> {
    Ok(Json(engine.pairings.list(&bot, filter.status, &paging).await?.into()))
}

/// Let a person or a group talk, and optionally say which person it is.
#[utoipa::path(post, path = "/v1/bots/{bot}/pairings/{code}/approve", tag = "channels", request_body = Approval, responses((status = 200, body = Pairing)))]
async fn approve_pairing(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
    Input(approval): Input<Approval>,
) -> Answer<Json<Pairing>> {
    Ok(Json(engine.pairings.approve(&bot, segments.text("code"), approval).await?.into()))
}

/// Ignore a person or a group from now on, whether or not they were approved.
#[utoipa::path(post, path = "/v1/bots/{bot}/pairings/{code}/block", tag = "channels", responses((status = 200, body = Pairing)))]
async fn block_pairing(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<Json<Pairing>> {
    Ok(Json(engine.pairings.block(&bot, segments.text("code")).await?.into()))
}

/// Withdraw an approval, or lift a pairing's block. An approved account is unlinked from its person.
#[utoipa::path(delete, path = "/v1/bots/{bot}/pairings/{code}", tag = "channels", responses((status = 204)))]
async fn delete_pairing(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.pairings.withdraw(&bot, segments.text("code")).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeliveryFilter {
    #[param(inline)]
    status: Option<DeliveryStatus>,
}

/// List replies to platforms, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/deliveries", tag = "channels", params(DeliveryFilter, Paging), responses((status = 200, body = Page<Delivery>)))]
async fn list_deliveries(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(filter): Query<DeliveryFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Delivery>>> {
    Ok(Json(engine.deliveries.list(&bot, filter.status, &paging).await?.into()))
}

/// Send the rest of a delivery that failed.
#[utoipa::path(post, path = "/v1/bots/{bot}/deliveries/{delivery}/retry", tag = "channels", responses((status = 200, body = Delivery)))]
async fn retry_delivery(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<Json<Delivery>> {
    Ok(Json(
        engine
            .deliveries
            .retry(&bot, segments.id("delivery", Code::DeliveryNotFound)?)
            .await?
            .into(),
    ))
}

/// Dismiss a delivery that failed. Its turn keeps the reply.
#[utoipa::path(delete, path = "/v1/bots/{bot}/deliveries/{delivery}", tag = "channels", responses((status = 204)))]
async fn delete_delivery(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.deliveries.delete(&bot, segments.id("delivery", Code::DeliveryNotFound)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
