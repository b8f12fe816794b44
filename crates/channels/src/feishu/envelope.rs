//! Verifies and decrypts Feishu's events. Every failure looks the same, since telling bad padding
//! from anything else would let a forger decrypt events.

use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::inbound::Loose;
use crate::{Refusal, Webhook, verify};

/// The last retry comes after about seven hours, and may carry the first timestamp.
const AGES: RangeInclusive<i64> = -300..=8 * 3600;

pub struct Keys {
    pub verification_token: String,
    pub encrypt_key: Option<String>,
}

impl Keys {
    pub fn open(&self, webhook: &Webhook<'_>) -> Result<Value, Refusal> {
        let parse =
            |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).map_err(|_| Refusal::Unverified);
        let mut body = parse(webhook.body)?;
        if let Some(key) = &self.encrypt_key {
            let signed = check_signature(key, webhook);
            body = parse(&decrypt(key, body["encrypt"].text()).ok_or(Refusal::Unverified)?)?;
            // Feishu does not sign the handshake.
            if !is_handshake(&body) {
                signed?;
            }
        }
        let token = body["header"].get("token").unwrap_or(&body["token"]).text();
        verify::require(verify::same(self.verification_token.as_bytes(), token.as_bytes()))?;
        Ok(body)
    }
}

pub fn is_handshake(body: &Value) -> bool {
    body["type"] == "url_verification"
}

fn check_signature(key: &str, webhook: &Webhook<'_>) -> Result<(), Refusal> {
    let timestamp = webhook.timestamp("x-lark-request-timestamp", AGES)?;
    let nonce = webhook.header("x-lark-request-nonce")?;
    let signed = [timestamp.as_bytes(), nonce.as_bytes(), key.as_bytes(), webhook.body].concat();
    let given = webhook.hex_header("x-lark-signature", "")?;
    verify::require(verify::same(digest(&SHA256, &signed).as_ref(), &given))
}

fn decrypt(key: &str, encoded: &str) -> Option<Vec<u8>> {
    let mut bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let (iv, blocks) = bytes.split_at_mut_checked(16)?;
    let key = digest(&SHA256, key.as_bytes());
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(key.as_ref(), iv).ok()?;
    Some(cipher.decrypt_padded::<Pkcs7>(blocks).ok()?.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENCRYPTED: &str = "P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk=";

    #[test]
    fn decrypts_the_published_example() {
        assert_eq!(decrypt("test key", ENCRYPTED).unwrap(), b"hello world");
        assert_eq!(decrypt("test key", "AAAA"), None);
    }

    #[test]
    fn a_signature_holds_through_the_last_retry() {
        let headers = crate::tests::headers(&[
            ("x-lark-request-timestamp", "1700000000"),
            ("x-lark-request-nonce", "n1"),
            (
                "x-lark-signature",
                "20e0244a0a89579fc6c725e19463ad506f2d8179a94226a40da918063c980598",
            ),
        ]);
        let body = format!(r#"{{"encrypt":"{ENCRYPTED}"}}"#);
        let holds = |key, age: i64| {
            let now = chrono::DateTime::from_timestamp(1_700_000_000 + age, 0).unwrap();
            check_signature(key, &Webhook { headers: &headers, body: body.as_bytes(), now }).is_ok()
        };
        assert!(holds("test key", 0) && holds("test key", 26_000));
        assert!(!holds("other", 0) && !holds("test key", 29_000) && !holds("test key", -301));
    }
}
