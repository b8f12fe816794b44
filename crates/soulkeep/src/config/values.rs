//! Types that check a setting as it is read. No message here repeats the value, which may be a
//! secret put in the wrong place.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::{Deserializer, Error};
use soulkeep_core::{Invalid, personality};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy)]
pub struct Within<T, const MIN: i64, const MAX: i64>(pub T);

impl<'de, T: TryFrom<i64>, const MIN: i64, const MAX: i64> Deserialize<'de>
    for Within<T, MIN, MAX>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = i64::deserialize(deserializer).ok().filter(|n| (MIN..=MAX).contains(n));
        let number = number.and_then(|n| T::try_from(n).ok()).map(Self);
        number.ok_or_else(|| Error::custom(format!("must be a whole number from {MIN} to {MAX}")))
    }
}

#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub SocketAddr);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse();
        address.map(Self).map_err(|_| "must be an IP address and a port, such as 127.0.0.1:8420")
    }
}

/// The URL by which this machine reaches a server that listens on `address`.
pub fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
        address.set_ip(if address.is_ipv4() { v4 } else { v6 });
    }
    format!("http://{address}")
}

#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub struct LogFilter(pub Targets);

impl Default for LogFilter {
    fn default() -> Self {
        Self(Targets::new().with_default(LevelFilter::INFO).with_target("sqlx", LevelFilter::WARN))
    }
}

impl TryFrom<String> for LogFilter {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // `Targets` would take a misspelled level for a module's name, and log nothing.
        let has_level = |part: &str| {
            let level = part.split_once('=').map_or(part, |(_, level)| level);
            !level.is_empty() && level.parse::<LevelFilter>().is_ok()
        };
        let targets = text.parse().ok().filter(|_| text.split(',').all(has_level));
        targets.map(Self).ok_or(
            "must be off, error, warn, info, debug or trace, or a list such as \
             info,soulkeep_engine=debug",
        )
    }
}

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub struct DatabaseUrl(pub String);

impl TryFrom<String> for DatabaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match reqwest::Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "postgres" | "postgresql") => Ok(Self(text)),
            _ => Err("must look like postgres://USER:PASSWORD@HOST/DATABASE, with any special \
                character of the password percent-encoded"),
        }
    }
}

/// Without a slash at the end.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub struct PublicUrl(pub String);

impl TryFrom<String> for PublicUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let plain = |url: &reqwest::Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.query().is_none()
                && url.fragment().is_none()
        };
        let url = reqwest::Url::parse(&text)
            .ok()
            .filter(plain)
            .ok_or("must be a URL such as https://bots.example.com")?;
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

/// Invariant: it can be sent in an `Authorization` header.
#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct AdminToken(String);

impl AdminToken {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for AdminToken {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            token if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(Self(token.to_owned()))
            }
            _ => Err("must be ASCII letters, digits or punctuation, with no spaces"),
        }
    }
}

/// 32 bytes, written in base64.
#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct SecretKey(pub [u8; 32]);

impl TryFrom<String> for SecretKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok().and_then(|all| all.try_into().ok());
        bytes.map(Self).ok_or("must be 32 bytes in base64, as from `openssl rand -base64 32`")
    }
}

/// A TOML list, or one text that is separated like `PATH`.
#[derive(Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct Directories(pub Vec<PathBuf>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be a list of directories")]
enum OneOrMany {
    One(String),
    Many(Vec<PathBuf>),
}

impl From<OneOrMany> for Directories {
    fn from(given: OneOrMany) -> Self {
        Self(match given {
            OneOrMany::One(text) => std::env::split_paths(&text).collect(),
            OneOrMany::Many(paths) => paths,
        })
    }
}

/// A TOML list, or one text with commas. Each is spelt as a browser's `Origin` header spells it.
#[derive(Default, Deserialize)]
#[serde(try_from = "ListOrText")]
pub struct Origins(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be a list of origins")]
enum ListOrText {
    List(Vec<String>),
    Text(String),
}

impl TryFrom<ListOrText> for Origins {
    type Error = &'static str;

    fn try_from(given: ListOrText) -> Result<Self, Self::Error> {
        let given = match given {
            ListOrText::List(list) => list,
            ListOrText::Text(text) => text.split_terminator(',').map(str::to_owned).collect(),
        };
        let origin = |text: &String| {
            let url = reqwest::Url::parse(text.trim()).ok()?;
            let origin = format!("{}://{}", url.scheme(), url.authority());
            let is_plain = url.has_host() && !origin.contains(['*', '@']);
            (is_plain && url.as_str().trim_end_matches('/') == origin).then_some(origin)
        };
        let origins = given.iter().map(origin).collect::<Option<_>>();
        origins
            .map(Self)
            .ok_or("must be origins such as https://app.example.com, with no path and no *")
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "personality::Custom")]
pub struct Personalities(pub personality::Custom);

impl TryFrom<personality::Custom> for Personalities {
    type Error = Invalid;

    fn try_from(custom: personality::Custom) -> Result<Self, Invalid> {
        personality::check(&custom).map(|()| Self(custom))
    }
}
