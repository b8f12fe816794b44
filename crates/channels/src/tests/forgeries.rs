//! What anyone can post to a webhook, without its secret.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const SIGNATURES: [&str; 7] = [
    "x-telegram-bot-api-secret-token",
    "x-slack-signature",
    "x-signature-ed25519",
    "webhook-signature",
    "webhook-id",
    "x-lark-signature",
    "x-lark-request-nonce",
];
const TIMES: [&str; 4] = [
    "x-slack-request-timestamp",
    "x-signature-timestamp",
    "webhook-timestamp",
    "x-lark-request-timestamp",
];

fn body() -> impl Strategy<Value = Vec<u8>> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..70);
    let blocks = prop_oneof![bytes(), prop::collection::vec(any::<u8>(), 48)];
    prop_oneof![
        bytes(),
        blocks.prop_map(|bytes| json!({"encrypt": BASE64_STANDARD.encode(bytes)}).to_string().into_bytes()),
        r#"\{"(token|header|encrypt|type)":(null|1|""|"url_verification"|\[\]|\{"token":(null|""|0)\})\}"#.prop_map(String::into_bytes),
    ]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn no_headers_and_no_body_pass_without_the_secret(
        platform in select(&["telegram", "slack", "discord", "webhook", "feishu", "encrypted"][..]),
        signature in "(v0=|v1,| |[0-9a-f]{64}|[A-Za-z0-9+/]{43}=|[ -~]){0,3}",
        time in "1700000000|1700000000|-?922337203685477580[78]|[-+]?[0-9]{0,20}|[ -~]{0,4}",
        body in body(),
    ) {
        let channel = match platform {
            "encrypted" => open_with("feishu", json!({"encrypt_key": "hush"})).unwrap(),
            plain => channel(plain),
        };
        let pairs = [&SIGNATURES.map(|name| (name, &*signature))[..], &TIMES.map(|name| (name, &*time))].concat();
        let now = DateTime::from_timestamp(NOW, 0).unwrap();
        let webhook = Webhook { headers: &headers(&pairs), body: &body, now };
        prop_assert!(matches!(channel.receive(&Identity::default(), &webhook), Err(Refusal::Unverified)));
    }
}
