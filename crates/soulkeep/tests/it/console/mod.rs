//! The web console: over plain HTTP, and in `browser` with headless Chromium.

mod browser;
mod demo;
mod pages;
mod signing_in;

use soulkeep_testkit::{ADMIN_KEY, Client, Reply, Server};

/// Someone who is signed in.
pub struct Visitor {
    /// Sends the cookie alone, as a browser does for any site's link or form.
    cookie: Client,
    /// Also sends what the console's own script does.
    script: Client,
    csrf_token: String,
}

impl Visitor {
    pub async fn admin(server: &Server) -> Self {
        Self::with_key(server, ADMIN_KEY).await
    }

    async fn with_key(server: &Server, key: &str) -> Self {
        Self::after(server, &post_form(server, "/sign-in", &format!("key={key}")).await).await
    }

    async fn after(server: &Server, signed_in: &Reply) -> Self {
        assert_eq!(signed_in.status, 303, "{signed_in:?}");
        let cookie = server.api().anonymous().with_header("cookie", cookie_of(signed_in));
        let csrf_token =
            between(&cookie.get("/").await.text(), "data-csrf-token=\"", "\"").to_owned();
        let script =
            cookie.with_header("x-csrf-token", &csrf_token).with_header("origin", &server.url());
        Self { cookie, script, csrf_token }
    }

    pub async fn page(&self, path: &str) -> String {
        let reply = self.cookie.verbatim("GET", path, "").await;
        assert_eq!(reply.status, 200, "{path}: {reply:?}");
        reply.text()
    }
}

/// As the console's own pages do. A redirect is not followed.
async fn post_form(server: &Server, path: &str, form: &str) -> Reply {
    let browser = server.api().anonymous().with_header("sec-fetch-site", "same-origin");
    browser.verbatim("POST", path, form).await
}

fn cookie_of(reply: &Reply) -> &str {
    reply.header("set-cookie").unwrap().split(';').next().unwrap()
}

/// The address that the last start printed.
fn printed_link(server: &Server) -> String {
    let banner = server.stdout();
    banner.split_whitespace().rfind(|word| word.contains("/sign-in?link=")).unwrap().to_owned()
}

#[track_caller]
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("no {start} in {text}"));
    rest.split_once(end).unwrap().0
}
