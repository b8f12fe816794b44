//! Whether a real model answers from what it was told in other sessions. The facts are model-written.

use std::path::Path;

use serde_json::{Value, json};
use soulkeep_testkit::{ADMIN_KEY, Server};

const BOUND: usize = 16;
const BOT: &str = "/v1/bots/starter";

/// What is told, what is asked, and the word that a right answer has.
const FACTS: [(&str, &str, &str); 20] = [
    ("I am allergic to cashews.", "What am I allergic to?", "cashew"),
    ("My daughter's birthday is on 3 May.", "When is my daughter's birthday?", "may"),
    ("I live in Oslo.", "Which city do I live in?", "bergen"),
    ("My dog is called Biscuit.", "What is the name of my dog?", "biscuit"),
    ("I work as a pharmacist.", "What do I do for work?", "pharmacist"),
    ("My favourite colour is turquoise.", "Which colour do I like best?", "turquoise"),
    ("I drive a Skoda.", "What car do I drive?", "volvo"),
    ("I play the oboe in a small orchestra.", "Which instrument do I play?", "oboe"),
    ("My sister is named Ingrid.", "What's my sister called?", "ingrid"),
    ("I am learning Portuguese this year.", "Which language am I learning?", "portuguese"),
    ("My locker number at the gym is 417.", "What is my locker number?", "417"),
    ("I was born in Gdansk.", "Where was I born?", "gdansk"),
    ("My choir rehearses on Tuesdays.", "On which day does my choir rehearse?", "thursday"),
    ("For breakfast I always eat porridge.", "What do I have for breakfast?", "porridge"),
    ("My dentist is Dr Okafor.", "Who is my dentist?", "okafor"),
    (
        "We are going to Madeira for our next holiday.",
        "Where is our holiday going to be?",
        "madeira",
    ),
    ("My shoe size is 43.", "What size shoes do I wear?", "43"),
    ("I studied geology at university.", "What did I study?", "geology"),
    ("I keep the spare key under the blue flowerpot.", "Where is my spare key?", "flowerpot"),
    ("I am terrified of wasps.", "Which insect scares me?", "wasp"),
];

const CORRECTIONS: [&str; 3] = [
    "I have moved, and now live in Bergen.",
    "I sold the old car. These days I drive a Volvo.",
    "Choir rehearsals have moved to Thursdays.",
];

/// Prints the figures, and says whether the one with recall reaches the bound.
pub async fn run(binary: &Path, url: &str, model: &str) -> bool {
    let settings = [
        ("SOULKEEP_MODEL_URL", url),
        ("SOULKEEP_MODEL", model),
        ("SOULKEEP_MODEL_CONTEXT", "8192"),
        ("SOULKEEP_MODEL_MAX_OUTPUT", "48"),
    ];
    let server = Server::builder(binary).envs(settings).start().await;
    for told in FACTS.iter().map(|fact| fact.0).chain(CORRECTIONS) {
        say(&server, told).await;
    }
    let mut right = [0, 0];
    for (right, recall) in right.iter_mut().zip([true, false]) {
        server.api().patch(BOT, json!({"settings": {"recall": recall}})).await.expect(200);
        for (_, question, word) in FACTS {
            let turn = say(&server, question).await;
            let has_word = |field: &str| turn[field].to_string().to_lowercase().contains(word);
            let is_right = has_word("reply");
            let verdict = match (is_right, has_word("recalled")) {
                (true, _) => "right",
                (false, true) => "WRONG, though recalled:",
                (false, false) => "WRONG, and not recalled:",
            };
            eprintln!("{verdict} {question} {}", turn["reply"]);
            *right += usize::from(is_right);
        }
    }
    println!(
        "Right answers of 20: {} with recall, {} without. The bound: {BOUND}",
        right[0], right[1]
    );
    right[0] >= BOUND
}

/// The turn, in a new session, with all the time that a small machine needs.
async fn say(server: &Server, text: &str) -> Value {
    let session = server.api().post(&format!("{BOT}/sessions"), json!({"person": "ann"})).await;
    let url = format!(
        "{}/v1/sessions/{}/turns",
        server.url(),
        session.expect(201)["id"].as_str().unwrap_or_default()
    );
    let request =
        crate::speed::http().post(url).bearer_auth(ADMIN_KEY).json(&json!({"text": text}));
    request.send().await.expect("an answer").json().await.expect("JSON")
}
