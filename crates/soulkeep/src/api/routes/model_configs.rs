use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use soulkeep_engine::Engine;
use soulkeep_engine::model_configs::{ModelConfigPatch, ModelServer, NewModelConfig};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Authenticated, Input, Segments};
use crate::api::problem::Answer;
use crate::api::types::{ModelConfig, ModelTest, OfferedModel, Page};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_model_config, list_model_configs))
        .routes(routes!(get_model_config, patch_model_config, delete_model_config))
        .routes(routes!(test_model_config))
        .routes(routes!(list_offered_models))
}

/// Add a model, at once and on every server.
#[utoipa::path(post, path = "/v1/model-configs", tag = "models", request_body = NewModelConfig, responses((status = 201, body = ModelConfig)))]
async fn create_model_config(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Input(new): Input<NewModelConfig>,
) -> Answer<(StatusCode, Json<ModelConfig>)> {
    Ok((StatusCode::CREATED, Json(engine.model_configs.add(&caller, new).await?.into())))
}

/// List the models that this key's bots may use, those of the configuration first.
#[utoipa::path(get, path = "/v1/model-configs", tag = "models", responses((status = 200, body = Page<ModelConfig>)))]
async fn list_model_configs(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<Page<ModelConfig>>> {
    Ok(Json(Page::whole(engine.model_configs.list(&caller).await?)))
}

/// Get a model, without its key.
#[utoipa::path(get, path = "/v1/model-configs/{name}", tag = "models", responses((status = 200, body = ModelConfig)))]
async fn get_model_config(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<Json<ModelConfig>> {
    Ok(Json(engine.model_configs.get(&caller, segments.text("name")).await?.into()))
}

/// Change a model. A new address drops its key, unless that is given again.
#[utoipa::path(patch, path = "/v1/model-configs/{name}", tag = "models", request_body = ModelConfigPatch, responses((status = 200, body = ModelConfig)))]
async fn patch_model_config(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
    Input(patch): Input<ModelConfigPatch>,
) -> Answer<Json<ModelConfig>> {
    Ok(Json(engine.model_configs.patch(&caller, segments.text("name"), patch).await?.into()))
}

/// Remove a model. The bots that name it cannot answer until they have another.
#[utoipa::path(delete, path = "/v1/model-configs/{name}", tag = "models", responses((status = 204)))]
async fn delete_model_config(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.model_configs.remove(&caller, segments.text("name")).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Ask a model to call a tool, which costs a few tokens.
#[utoipa::path(post, path = "/v1/model-configs/{name}/test", tag = "models", responses((status = 200, body = ModelTest)))]
async fn test_model_config(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<Json<ModelTest>> {
    Ok(Json(engine.model_configs.test(&caller, segments.text("name")).await?.into()))
}

/// Ask a provider or a server which models it has. Nothing is stored.
#[utoipa::path(post, path = "/v1/model-listings", tag = "models", request_body = ModelServer, responses((status = 200, body = Page<OfferedModel>)))]
async fn list_offered_models(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Input(server): Input<ModelServer>,
) -> Answer<Json<Page<OfferedModel>>> {
    Ok(Json(Page::whole(engine.model_configs.offered_by(&caller, server).await?)))
}
