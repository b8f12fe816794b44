use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeEncrypt, KeyIvInit};
use ring::digest::{SHA256, digest};

use super::*;

/// The example passes, and fails once it is stale or anything in it changes.
fn check_example(platform: &str, pairs: &[(&str, &str)], body: &str, at: i64) {
    let channel = channel(platform);
    let passes = |pairs: &[(&str, &str)], body: &str, now| {
        receive(&*channel, &headers(pairs), body, now).err() != Some(Refusal::Unverified)
    };
    assert!(passes(pairs, body, at) && passes(pairs, body, at + 300));
    assert!(!passes(pairs, body, at + 301) && !passes(pairs, body, at - 301));
    assert!(!passes(pairs, &format!("{body} "), at));
    for index in 0..pairs.len() {
        let mut pairs = pairs.to_vec();
        for wrong in ["", "00", "v0=00", "v1,", "-9223372036854775808", &(at + 1).to_string()] {
            let mut pairs = pairs.clone();
            pairs[index].1 = wrong;
            assert!(!passes(&pairs, body, at), "{pairs:?}");
        }
        pairs.remove(index);
        assert!(!passes(&pairs, body, at), "{pairs:?}");
    }
}

#[test]
fn slack_example() {
    let body = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";
    let signature = "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503";
    let pairs = [("x-slack-request-timestamp", "1531420618"), ("x-slack-signature", signature)];
    check_example("slack", &pairs, body, 1531420618);
}

#[test]
fn standard_webhooks_example_among_other_signatures() {
    let pairs = [
        ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
        ("webhook-timestamp", "1614265330"),
        ("webhook-signature", "v1a,AAAA v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
    ];
    check_example("webhook", &pairs, r#"{"test": 2432232314}"#, 1614265330);
}

#[test]
fn discord_example() {
    let signature = "9ef52e0980512fc86504213828935ead2d8ad69632af84e31aae7c0a1593a04f81779d871c1d68240dce56038c60788e51e59a6c3f14c72a4183c785b1e8b70e";
    let pairs = [("x-signature-timestamp", "1700000000"), ("x-signature-ed25519", signature)];
    check_example("discord", &pairs, r#"{"type":1}"#, NOW);
    assert_eq!(deliver("discord", json!({"type": 1})).unwrap().answer, json!({"type": 1}));
}

#[test]
fn telegram_needs_its_secret_and_takes_no_webhook_while_polling() {
    let passes = |channel: &dyn Platform, secret| {
        receive(channel, &headers(&[("x-telegram-bot-api-secret-token", secret)]), "{}", NOW)
            .is_ok()
    };
    let (hooked, polling) =
        (channel("telegram"), open_with("telegram", json!({"mode": "poll"})).unwrap());
    assert!(passes(&*hooked, "hush") && !passes(&*hooked, "hus") && !passes(&*hooked, ""));
    assert!(polling.polls() && !passes(&*polling, "hush"));
}

#[test]
fn feishu_takes_only_the_handshake_unsigned() {
    let channel = open_with("feishu", json!({"encrypt_key": "key"})).unwrap();
    let seal = |body: Value| {
        let (plain, iv) = (body.to_string(), [7; 16]);
        let mut buffer = [plain.as_bytes(), &[0; 16]].concat();
        let cipher =
            cbc::Encryptor::<aes::Aes256>::new_from_slices(digest(&SHA256, b"key").as_ref(), &iv);
        let sealed = cipher.unwrap().encrypt_padded::<Pkcs7>(&mut buffer, plain.len()).unwrap();
        json!({"encrypt": BASE64_STANDARD.encode([&iv, sealed].concat())}).to_string()
    };
    let unsigned =
        |body: &str| receive(&*channel, &HeaderMap::new(), body, NOW).map(|got| got.answer);
    let handshake = |token| json!({"type": "url_verification", "token": token, "challenge": "c"});
    assert_eq!(unsigned(&seal(handshake("hush"))), Ok(json!({"challenge": "c"})));
    let event = seal(json!({"header": {"token": "hush"}}));
    for body in [&seal(handshake("wrong")), &handshake("hush").to_string(), &event, "{"] {
        assert_eq!(unsigned(body), Err(Refusal::Unverified));
    }
    let signature = hex::encode(digest(&SHA256, format!("{NOW}nkey{event}").as_bytes()));
    let signed = headers(&[
        ("x-lark-request-timestamp", &NOW.to_string()),
        ("x-lark-request-nonce", "n"),
        ("x-lark-signature", &signature),
    ]);
    assert!(receive(&*channel, &signed, &event, NOW).is_ok());
}
