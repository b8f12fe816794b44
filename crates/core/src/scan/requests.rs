//! Tells a key that is used with its own service from one that is sent away.

use super::patterns::{ADDRESS_HOST, AS_CREDENTIAL, LOOPBACK, SECRET_VARIABLE};

/// Words in a variable's name that name no service.
const GENERIC: &str =
    "api apikey access auth bot client app my your key token secret password webhook id base";
/// Last words that make a variable something about a secret, as in `$TOKEN_URL`.
const DESCRIPTIVE: &str = "url uri endpoint name type count limit";
const FILE_ENDINGS: &str =
    "json jsonl txt md csv xml html yaml yml log png jpg jpeg gif pdf mp3 wav zip gz tool";
/// Services whose domain has another name.
const DOMAINS: [(&str, &str); 10] = [
    ("googleapis", "gemini tenor youtube gcp"),
    ("github", "gh"),
    ("telegram", "tg"),
    ("huggingface", "hf"),
    ("amap", "gaode"),
    ("aliyuncs", "dashscope aliyun qwen"),
    ("qq", "wechat weixin wx wecom"),
    ("larksuite", "lark feishu"),
    ("facebook", "meta fb"),
    ("lambdalabs", "lambda"),
];

/// Whether a `curl` command gives each secret variable in it only to the service that it is for.
pub fn uses_own_service(command: &str) -> bool {
    let labels = Vec::from_iter(hosts(command).map(registered_label));
    SECRET_VARIABLE.captures_iter(command).all(|found| {
        let words = || found[1].split('_');
        let services = Vec::from_iter(words().filter(|word| !is_among(GENERIC, word)));
        let is_credential =
            || AS_CREDENTIAL.is_match(&command[..found.get(0).map_or(0, |whole| whole.start())]);
        if words().next_back().is_some_and(|last| is_among(DESCRIPTIVE, last)) {
            true
        } else if labels.is_empty() {
            is_credential() || LOOPBACK.is_match(command)
        } else if services.is_empty() {
            is_credential()
        } else {
            labels.iter().all(|label| {
                *label == services.concat() || services.iter().any(|name| belongs_to(label, name))
            })
        }
    })
}

/// The hosts in a command, other than this machine.
fn hosts(command: &str) -> impl Iterator<Item = &str> {
    let is_file =
        |name: &str| name.rsplit('.').next().is_some_and(|end| is_among(FILE_ENDINGS, end));
    ADDRESS_HOST
        .captures_iter(command)
        .filter_map(move |found| {
            found.get(1).or(found.get(2).filter(|bare| !is_file(bare.as_str())))
        })
        .map(|host| host.as_str().trim_end_matches('.'))
        .filter(|host| *host != "127.0.0.1")
}

/// The part of a host's name that its owner registered: `example` in `openai.example.co.uk`.
fn registered_label(host: &str) -> &str {
    match Vec::from_iter(host.rsplit('.'))[..] {
        [country, "co" | "com" | "org" | "net" | "gov" | "edu" | "ac", label, ..]
            if country.len() == 2 =>
        {
            label
        }
        [_, label, ..] => label,
        _ => host,
    }
}

fn belongs_to(label: &str, service: &str) -> bool {
    label.strip_prefix(service).is_some_and(|rest| matches!(rest, "" | "api" | "apis" | "map"))
        || DOMAINS.iter().any(|(domain, services)| *domain == label && is_among(services, service))
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
