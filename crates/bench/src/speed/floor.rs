//! The least that a durable turn can do: one commit, the model, and another commit.

#![allow(clippy::disallowed_methods, reason = "its table is in no migration")]

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::{Value, json};
use soulkeep_testkit::ADMIN_KEY;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::net::TcpListener;

/// As many as Soulkeep has by default.
const CONNECTIONS: u32 = 16;

#[derive(Clone)]
struct Floor {
    db: PgPool,
    http: reqwest::Client,
    model: String,
}

pub async fn serve(listen: &str, database: &str, model: String) -> bool {
    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(false);
    let db = pool.connect(database).await.expect("the database");
    let table = "CREATE TABLE messages (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, session text NOT NULL, text text NOT NULL)";
    sqlx::query(table).execute(&db).await.expect("the table");
    let floor =
        Floor { db, http: super::subject::http(), model: format!("{model}/chat/completions") };
    let router = Router::new().route("/v1/sessions/{session}/turns", post(turn)).with_state(floor);
    let listener = TcpListener::bind(listen).await.expect("the port");
    axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await.is_ok()
}

async fn turn(
    State(floor): State<Floor>,
    Path(session): Path<String>,
    headers: HeaderMap,
    Json(turn): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let key =
        headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if key != Some(ADMIN_KEY) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    floor.store(&session, &turn["text"]).await?;
    let request = floor.http.post(&floor.model).json(
        &json!({"model": "instant", "messages": [{"role": "user", "content": turn["text"]}]}),
    );
    let answer: Value =
        async { request.send().await?.json().await }.await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    let reply = &answer["choices"][0]["message"]["content"];
    floor.store(&session, reply).await?;
    Ok(Json(json!({"reply": reply})))
}

impl Floor {
    async fn store(&self, session: &str, text: &Value) -> Result<(), StatusCode> {
        let insert = sqlx::query("INSERT INTO messages (session, text) VALUES ($1, $2)")
            .bind(session)
            .bind(text.as_str());
        insert.execute(&self.db).await.map(drop).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    }
}
