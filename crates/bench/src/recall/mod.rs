//! How much of what was said comes back: in a search, and by itself in a turn's request.

mod greetings;
mod locomo;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::{Client, Server};

use self::locomo::{Conversation, Question};
use crate::search::{append, encoded};

const PERSON: &str = "reader";
/// On words alone, and with embeddings.
const SEARCH_BOUNDS: [f64; 2] = [72.0, 81.0];
const REQUEST_BOUND: f64 = 74.0;
const QUIET_BOUND: usize = 45;

/// For each category, each question's share of its evidence: in a search, and in the request.
type Shares = BTreeMap<u64, [Vec<f64>; 2]>;

/// Prints the figures, and says whether they reach their bounds.
pub async fn run(binary: &Path, path: &Path) -> Result<bool, String> {
    let conversations = locomo::read(path)?;
    let model = FakeModel::start().await;
    model.set_default("I cannot say.");
    let embeddings = std::env::vars().filter(|(name, _)| name.starts_with("SOULKEEP_EMBEDDINGS_"));
    let embeddings = Vec::from_iter(embeddings);
    let search_bound = SEARCH_BOUNDS[usize::from(!embeddings.is_empty())];
    let server = Server::builder(binary).env("SOULKEEP_MODEL_URL", model.url());
    let server = server.env("SOULKEEP_MODEL", "scripted").envs(embeddings).start().await;
    let (api, mut shares, mut bot) = (&server.api(), Shares::new(), String::new());
    for (n, conversation) in conversations.iter().enumerate() {
        api.post("/v1/bots", json!({"slug": format!("bot{n}")})).await.expect(201);
        bot = format!("/v1/bots/bot{n}");
        let labels = load(api, &bot, conversation).await;
        embedded(api, &bot).await;
        // All searches come first, since a question that is asked in a turn is stored.
        for question in &conversation.questions {
            let share = searched(api, &bot, question, &labels).await;
            shares.entry(question.category).or_default()[0].push(share);
        }
        for question in &conversation.questions {
            ask(api, &bot, &question.text).await;
            let request = one_line(&model.last_request().texts().concat());
            let turns = conversation.sessions.iter().flat_map(|session| &session.turns);
            let evidence = turns.filter(|turn| question.evidence.contains(&turn.label));
            let found = evidence.filter(|turn| request.contains(&one_line(&turn.text))).count();
            shares.entry(question.category).or_default()[1].push(question.share(found));
        }
    }
    let quiet = greetings::count_quiet(api, &bot).await;

    println!("| Category | Questions | Recall@10 | In the request |\n|---|---|---|---|");
    let row = |name: &str, both: &[Vec<f64>; 2]| {
        let [search, request] =
            both.each_ref().map(|it| 100.0 * it.iter().sum::<f64>() / it.len() as f64);
        println!("| {name} | {} | {search:.1}% | {request:.1}% |", both[0].len());
        (search, request)
    };
    shares.iter().for_each(|(category, both)| _ = row(&category.to_string(), both));
    let (search, request) =
        row("All", &[0, 1].map(|at| shares.values().flat_map(|it| it[at].clone()).collect()));
    println!("\nGreetings, thanks and acknowledgements that recall nothing: {quiet} of 50");
    println!("The bounds: {search_bound}%, {REQUEST_BOUND}%, and {QUIET_BOUND}");
    Ok(search >= search_bound && request >= REQUEST_BOUND && quiet >= QUIET_BOUND)
}

/// The first speaker is the person, and the second the bot. Returns each turn's label by its message's id.
async fn load<'a>(
    api: &Client,
    bot: &str,
    conversation: &'a Conversation,
) -> HashMap<Value, &'a String> {
    let mut labels = HashMap::new();
    for locomo::Session { time, turns } in &conversation.sessions {
        let message = |turn: &locomo::Turn| {
            let role =
                if turn.speaker == conversation.first_speaker { "user" } else { "assistant" };
            json!({"role": role, "name": turn.speaker, "text": turn.text, "time": time})
        };
        let (_, stored) =
            append(api, bot, json!({"person": PERSON}), turns.iter().map(message).collect()).await;
        let ids = stored["items"].as_array().into_iter().flatten().map(|it| it["id"].clone());
        labels.extend(ids.zip(turns.iter().map(|turn| &turn.label)));
    }
    labels
}

async fn embedded(api: &Client, bot: &str) {
    while let findings = api.get(&format!("{bot}/doctor")).await.text()
        && findings.contains("\"embeddings_")
    {
        assert!(!findings.contains("embeddings_failing"), "{findings}");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn searched(
    api: &Client,
    bot: &str,
    question: &Question,
    labels: &HashMap<Value, &String>,
) -> f64 {
    let url = format!("{bot}/search?in=messages&limit=10&q={}", encoded(&question.text));
    let page = api.get(&url).await.expect(200);
    let hits = page["items"].as_array().into_iter().flatten();
    let hits = hits.filter_map(|hit| labels.get(&hit["message_id"]));
    question.share(hits.filter(|label| question.evidence.contains(**label)).count())
}

/// In a new session. Returns the turn.
async fn ask(api: &Client, bot: &str, text: &str) -> Value {
    let session = api.post(&format!("{bot}/sessions"), json!({"person": PERSON})).await.expect(201);
    let turns = format!("/v1/sessions/{}/turns", session["id"].as_str().unwrap_or_default());
    api.post(&turns, json!({"text": text})).await.expect(200)
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
