//! Turns on a webhook channel. No client waits for one, so Postgres's commit times measure it.

use std::time::UNIX_EPOCH;

use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::{Value, json};
use soulkeep_testkit::platforms::{FakePlatform, Kind, Signer};
use soulkeep_testkit::{Database, PATIENCE};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::model::REPLY;
use super::subject::Subject;

pub struct Channel {
    subject: Subject,
    path: String,
    /// Only signs. It is polled for replies, which would leave the server idle between turns.
    platform: FakePlatform,
    replies: mpsc::UnboundedReceiver<Value>,
    /// When each webhook was posted, in milliseconds since 1970.
    posted: Vec<f64>,
}

/// For each turn in order, the milliseconds until its reply was stored.
pub struct Spans {
    pub since_stored: Vec<f64>,
    pub since_posted: Vec<f64>,
}

impl Channel {
    /// With default settings, under which only a linked account is answered.
    pub async fn open(subject: &Subject, bot: &str, people: &[&str]) -> Self {
        let (platform, (reply_url, replies)) =
            (FakePlatform::start(Kind::Webhook).await, receive_replies().await);
        let mut config = platform.config();
        config["reply_url"] = reply_url.into();
        let new = json!({"platform": "webhook", "config": config});
        let channel = subject.call(&format!("/v1/bots/{bot}/channels"), new).await;
        for person in people {
            let account = json!({"platform": "webhook", "account": person});
            subject.call(&format!("/v1/bots/{bot}/people/{person}/accounts"), account).await;
        }
        let path = channel["webhook_path"].as_str().expect("its path").to_owned();
        Self { subject: subject.clone(), path, platform, replies, posted: Vec::new() }
    }

    /// Returns once the reply has been delivered.
    pub async fn turn(&mut self, chat: &str, person: &str, text: &str) {
        let event = json!({"text": text, "sender": {"id": person}, "chat": {"id": chat}});
        let hook = self.platform.sign(&event, Signer::Platform);
        self.posted.push(UNIX_EPOCH.elapsed().expect("a clock").as_secs_f64() * 1e3);
        self.subject.post_hook(&self.path, hook).await;
        let reply = tokio::time::timeout(PATIENCE, self.replies.recv()).await;
        let reply = reply.ok().flatten().expect("a reply");
        assert_eq!(reply["data"]["text"], REPLY, "{reply}");
    }

    /// The database needs `track_commit_timestamp`, and this must be its only channel.
    pub async fn spans(&self, database: &Database) -> Spans {
        let stored = commit_times(database, "received_messages").await;
        let replies =
            "messages WHERE role = 'assistant' AND session_id IN (SELECT session_id FROM chats)";
        let replied = commit_times(database, replies).await;
        assert_eq!([stored.len(), replied.len()], [self.posted.len(); 2]);
        // This fails if the clock was set, or a row was written again after its turn.
        let turns = self.posted.iter().zip(&stored).zip(&replied);
        let in_order = turns.flat_map(|((posted, stored), replied)| [posted, stored, replied]);
        assert!(in_order.is_sorted(), "the commit times do not belong to these turns");
        let since =
            |starts: &[f64]| replied.iter().zip(starts).map(|(to, from)| to - from).collect();
        Spans { since_stored: since(&stored), since_posted: since(&self.posted) }
    }
}

/// When each of `rows` was committed, in milliseconds since 1970, oldest first.
async fn commit_times(database: &Database, rows: &str) -> Vec<f64> {
    let time = "extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000";
    let times = database.rows(&format!("SELECT {time} FROM {rows} ORDER BY 1")).await.concat();
    times.into_iter().map(|time| time.and_then(|it| it.parse().ok()).expect("a time")).collect()
}

/// A URL that takes replies, and those that it has taken.
async fn receive_replies() -> (String, mpsc::UnboundedReceiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let url = format!("http://{}/replies", listener.local_addr().expect("its address"));
    let (sender, replies) = mpsc::unbounded_channel();
    let take = move |Json(reply): Json<Value>| async move { drop(sender.send(reply)) };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, Router::new().route("/replies", post(take))).into_future());
    (url, replies)
}
