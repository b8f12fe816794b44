use axum::Router;
use axum::http::Uri;
use axum::routing::post;
use serde_json::json;
use tokio::net::TcpListener;

use super::*;

const STREAM: &str =
    ": ping\n\nevent: delta\ndata: \"你\"\n\ndata: a\ndata: b\n\nevent: done\ndata: {}\n\n";

async fn client() -> Client {
    let echo = async |uri: Uri, headers: HeaderMap, body: String| {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        json!([uri.path(), header(AUTHORIZATION), header(CONTENT_TYPE), body]).to_string()
    };
    let stream = post(async || ([(CONTENT_TYPE, "text/event-stream")], STREAM));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (_, address) = watch::channel(listener.local_addr().unwrap());
    let router = Router::new().route("/stream", stream).fallback(echo);
    tokio::spawn(axum::serve(listener, router).into_future());
    Client::following(address).with_key("k")
}

#[tokio::test]
async fn requests_arrive_as_written() {
    let client = client().await;
    let as_json = client.post("/a", json!(1)).await.expect(200);
    assert_eq!(as_json, json!(["/a", "Bearer k", "application/json", "1"]));
    let raw = client.anonymous().verbatim("PUT", "/a/../%2e%2e", "你好").await.expect(200);
    assert_eq!(raw, json!(["/a/../%2e%2e", null, null, "你好"]));
}

#[tokio::test]
async fn events_are_read_in_order_without_comments() {
    let mut events = client().await.events("/stream", "").await;
    assert_eq!(events.until("delta").await.json, "你");
    let rest: Vec<_> = events.rest().await.into_iter().map(|e| e.name + " " + &e.data).collect();
    assert_eq!(rest, ["message a\nb", "done {}"]);
}
