//! A file's history and blame must cost what its own changes cost, however long the rest is.

use std::path::Path;

use serde_json::json;
use soulkeep_testkit::Server;

use crate::measure::medians;

const COMMITS: [usize; 2] = [1_000, 10_000];
const CHANGES: usize = 100;
/// A prime, so that both histories come to hold all of them.
const OTHER_FILES: usize = 47;
const BOUND: f64 = 2.0;
const BOT: &str = "/v1/bots/bench";

/// Prints the figures, and says whether each ratio is within the bound.
pub async fn run(binary: &Path) -> bool {
    let [few, many] = COMMITS;
    let (short, long) = (with_history(binary, few).await, with_history(binary, many).await);
    let servers = [&short.api(), &long.api()];

    println!("| Request | {few} commits | {many} commits | Ratio |\n|---|---|---|---|");
    let mut passed = true;
    for (name, route) in [("History, first page", "commits?path=tea.md"), ("Blame", "blame/tea.md")]
    {
        let path = format!("{BOT}/{route}");
        for api in servers {
            let items = api.get(&path).await.expect(200)["items"].as_array().map(Vec::len);
            assert_eq!(items, Some(CHANGES), "{path}");
        }
        let [short, long] = medians(servers, &path).await.map(|time| time.as_secs_f64() * 1e3);
        let ratio = long / short;
        println!("| {name} | {short:.1} ms | {long:.1} ms | {ratio:.2} |");
        if ratio > BOUND {
            eprintln!("{name}: the ratio is over {BOUND}");
            passed = false;
        }
    }
    passed
}

/// Each history has a database to itself. In a shared one, a table scan would slow both alike.
async fn with_history(binary: &Path, commits: usize) -> Server {
    eprintln!("Writing {commits} commits");
    let server = Server::builder(binary).start().await;
    let api = server.api();
    api.post("/v1/bots", json!({"slug": "bench"})).await.expect(201);
    let mut traced = String::new();
    // Creating the bot was the first commit.
    for n in 1..commits {
        let (path, content) = if n % (commits / CHANGES) == 1 {
            traced += &format!("- fact {n:05}\n");
            ("tea.md".to_owned(), traced.clone())
        } else {
            (format!("notes/{}.md", n % OTHER_FILES), format!("- note {n:05}\n"))
        };
        let reply = api.put(&format!("{BOT}/files/{path}"), content).await;
        assert_eq!(reply.json["changed"], true, "{reply:?}");
    }
    server
}
