//! Runs the Python checks in `tests/clients` against a server. `.ci/clients` prepares and starts this.

use serde_json::json;
use soulkeep_testkit::ADMIN_KEY;
use soulkeep_testkit::model::{Recorded, Step};
use tokio::process::Command;

use crate::world::World;

/// The checks steer the model by the last line that they send.
fn answer(request: &Recorded) -> Step {
    let said = request.last_user_text();
    match said.lines().last().unwrap_or_default() {
        "look around" if !request.ends_with_tool_result() => Step::call("list_files", json!({})),
        "where is A7" if !request.ends_with_tool_result() => Step::text("我查一下。")
            .and_call("find_order", json!({"number": "A7"}))
            .and_call("list_files", json!({})),
        "where is A7" => {
            let results = request.tool_results();
            let state = &results[results.len() - 2];
            match request.tool_names().contains(&"final_result".to_owned()) {
                true => Step::call("final_result", json!({"number": "A7", "state": state})),
                false => Step::text(format!("A7 {state}")),
            }
        }
        "count results" => Step::text(request.tool_results().len().to_string()),
        "fail" => Step::error(400, "the provider says no"),
        "fail late" => Step::text("The tea is").then_error("overloaded"),
        _ => Step::text("请喝一杯乌龙茶。"),
    }
}

#[tokio::test]
#[ignore = "needs Python packages; run .ci/clients"]
async fn official_clients_and_schemathesis_find_no_fault() {
    let python = std::env::var("CLIENTS_PYTHON").expect("CLIENTS_PYTHON, which .ci/clients sets");
    let World { server, model, .. } = &World::start().await;
    model.respond_with(answer);
    let status = Command::new(python)
        .args(["-B", "-m", "pytest"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients"))
        .env("SERVER_URL", server.url())
        .env("ADMIN_KEY", ADMIN_KEY)
        .env("no_proxy", "*")
        .status()
        .await
        .unwrap();
    assert!(status.success());
    model.assert_all_valid();
}
