//! Retries, deadlines, overflow and cancellation.

use std::time::{Duration, Instant};

use serde_json::json;
use soulkeep_models::{ModelError, Progress, Request};
use soulkeep_testkit::model::{FakeModel, Gate, Step};

use crate::support::*;

#[tokio::test]
async fn what_may_pass_is_retried_with_the_same_bytes() {
    for preset in BOTH_APIS {
        let statuses =
            [408, 409, 429, 500, 503, 529].map(|status| (Step::error(status, "busy"), "OK"));
        for (step, shown) in statuses.into_iter().chain([
            (Step::error(400, "odd").header("x-should-retry", "true"), "OK"),
            (Step::error(429, "too many tokens: prompt is too long for now"), "OK"),
            (Step::raw(502, "<html>Bad gateway</html>"), "OK"),
            (Step::raw(200, ""), "OK"),
            (Step::raw(200, "data: {oops\n\n"), "OK"),
            (Step::call("find", json!({})).then_cut(), "OK"),
            (Step::text("半句").then_cut(), "半句|OK"),
            (Step::text("半句").then_end(), "半句|OK"),
            (Step::text("半句").then_error("overloaded"), "半句|OK"),
        ]) {
            let mut rig = Rig::new(preset).await;
            rig.fake.push(step.clone());
            let reply = rig.round().await.reply;
            assert_eq!(
                (&*reply.text, reply.calls.len(), &*rig.shown),
                ("OK", 0, shown),
                "{step:?}"
            );
            let [first, second] = &rig.fake.requests()[..] else { panic!("{step:?}") };
            assert_eq!(first.raw, second.raw);
        }
    }
}

#[tokio::test]
async fn a_server_that_gives_up_is_asked_again() {
    for body in [
        sse(&[finish("insufficient_system_resource")]),
        sse(&[finish("error")]),
        sse(&[delta(json!({}))]) + "data: [DONE]\n\n",
        json!({"error": {"code": 502, "message": "upstream"}}).to_string(),
    ] {
        let mut rig = Rig::new("").await;
        rig.fake.push(Step::raw(200, body));
        assert_eq!(rig.round().await.reply.text, "OK");
    }
}

#[tokio::test]
async fn what_cannot_pass_fails_at_once_with_its_cure() {
    let quota = json!({"error": {"message": "Quota", "code": "insufficient_quota"}});
    let cap = json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}});
    for preset in BOTH_APIS {
        for (step, expected) in [
            (Step::error(400, "odd field"), "HTTP 400: odd field. Check"),
            (Step::error(401, "no"), "`key`"),
            (Step::error(402, "no"), "Add credit"),
            (Step::error(404, "no"), "`url`"),
            (Step::raw(429, quota.to_string()), "Add credit"),
            (Step::raw(429, cap.to_string()), "Add credit"),
            (Step::raw(200, sse(&[json!({"error": {"code": 402}})])), "Add credit"),
            (Step::raw(400, r#"[{"error":{"message":"wrapped"}}]"#), ": wrapped."),
            (Step::raw(400, r#"{"object":"error","message":"bare"}"#), ": bare."),
            (Step::error(500, "Jinja Exception: roles must alternate"), "chat template"),
            (Step::error(503, "no").header("x-should-retry", "false"), "HTTP 503"),
            (Step::error(429, "no").header("retry-after", "3600"), "wait of 3600 s"),
            (
                Step::error(429, "no").header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
                "wait of",
            ),
            (Step::raw(200, "<!doctype html>"), "web page"),
            (Step::raw(200, "{}"), "without a reply"),
        ] {
            let mut rig = Rig::new(preset).await;
            rig.fake.push(step);
            let text = rig.failure().await;
            assert!(text.contains(expected), "{text}");
            assert_eq!(rig.fake.request_count(), 1, "{text}");
        }
    }
}

#[tokio::test]
async fn retries_run_out() {
    let mut rig = Rig::new("").await;
    rig.fake.set_default(Step::text("a").then_error("overloaded"));
    assert!(rig.failure().await.contains("(attempt 3): overloaded"));
    assert_eq!(rig.shown, "a|a|a");
}

#[tokio::test]
async fn the_servers_own_delay_is_obeyed() {
    let busy = || Step::error(429, "slow down");
    let mut rig = Rig::new("").await.with(|settings| settings.retries = Some(3));
    rig.fake.script([
        busy().header("retry-after-ms", "100").header("retry-after", "3600"),
        busy().header("retry-after", "0.1"),
        busy().header("retry-after", "-1e999"),
    ]);
    let started = Instant::now();
    rig.round().await;
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn silence_is_retried() {
    let mut rig = Rig::new("").await.with(|settings| settings.idle_timeout_secs = Some(1));
    rig.fake.script([Step::stall(), Step::text("a").then_stall()]);
    rig.round().await;
    assert_eq!(rig.shown, "a|OK");
}

#[tokio::test]
async fn keep_alives_do_not_outlast_the_total_deadline() {
    let mut rig = Rig::new("").await.with(|settings| settings.timeout_secs = Some(1));
    rig.fake.push(Step::text("a").then_keep_alive());
    assert!(rig.failure().await.contains("`timeout_secs`"));
    rig.fake.wait_until_idle().await;
}

#[tokio::test]
async fn every_providers_overflow_is_recognised() {
    for (preset, _) in PROVIDERS {
        let mut rig = Rig::new(preset).await;
        rig.fake.set_window(10);
        assert!(matches!(rig.ask().await, Err(ModelError::Overflow(_))), "{preset}");
        assert!(matches!(&rig.fake.requests()[..], [only] if only.overflowed));
    }
    let streamed =
        json!({"error": {"code": 502, "metadata": {"error_type": "context_length_exceeded"}}});
    let full = json!({"content": [], "stop_reason": "model_context_window_exceeded"});
    for (preset, step) in [
        ("openrouter", Step::raw(200, sse(&[streamed]))),
        ("anthropic", Step::error(413, "Request exceeds the maximum size")),
        ("anthropic", Step::raw(200, full.to_string())),
        ("llamacpp", Step::raw(200, "error: {\"type\":\"exceed_context_size_error\"}\n\n")),
    ] {
        let mut rig = Rig::new(preset).await;
        rig.fake.push(step);
        assert!(matches!(rig.ask().await, Err(ModelError::Overflow(_))), "{preset}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = FakeModel::start().await;
    let mut rig = Rig::new("").await;
    rig.fake.push(Step::raw(307, "").header("location", &(elsewhere.url() + "/chat/completions")));
    assert!(rig.failure().await.contains("Redirects are not followed"));
    assert_eq!(elsewhere.request_count(), 0);
}

#[tokio::test]
async fn deltas_arrive_early_and_dropping_the_call_hangs_up() {
    for preset in BOTH_APIS {
        let Rig { fake, model, messages, .. } = Rig::new(preset).await;
        fake.push(Step::text("a").paused(&Gate::new()));
        let (sender, mut deltas) = tokio::sync::mpsc::unbounded_channel();
        let call = tokio::spawn(async move {
            let request = Request {
                system: "",
                stable_bytes: 0,
                tools: &[],
                messages: &messages,
                cache_key: "",
            };
            model
                .complete(&request, &Default::default(), &mut |it| {
                    if let Progress::Delta(text) = it {
                        sender.send(text.to_owned()).unwrap();
                    }
                })
                .await
        });
        assert_eq!(deltas.recv().await.unwrap(), "a");
        call.abort();
        fake.wait_until_idle().await;
    }
}

#[tokio::test]
async fn a_held_answer_comes_once_it_is_released() {
    let (gate, mut rig) = (Gate::new(), Rig::new("").await);
    let fake = std::mem::replace(&mut rig.fake, FakeModel::start().await);
    let held = gate.clone();
    fake.respond_with(move |request| Step::text(request.last_user_text()).held(&held));
    let release = async {
        fake.wait_for_request(1).await;
        gate.release();
    };
    assert_eq!(tokio::join!(rig.round(), release).0.reply.text, "Hello");
}
