//! Which server a command talks to, and with which key.

use std::path::PathBuf;

use reqwest::Url;

use super::failure::{Outcome, Stop, usage};
use crate::config::{AdminToken, Config, KEY_VARIABLE, PublicUrl, URL_VARIABLE};
use crate::serve::data_dir::{self, ADMIN_KEY};

#[derive(clap::Args)]
#[command(next_help_heading = "Finding the server")]
pub struct TargetArgs {
    /// The server's URL, if it is not the local one [env: SOULKEEP_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub url: Option<String>,
    /// An API key, in place of the local admin key [env: SOULKEEP_KEY]
    #[arg(long, global = true, value_name = "KEY")]
    pub key: Option<String>,
    /// The folder for memory roots, generated keys and the private Postgres [env: SOULKEEP_DATA_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<String>,
    /// The server's TOML file of settings [env: SOULKEEP_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

pub struct Target {
    pub url: Url,
    pub key: AdminToken,
    /// Found in the data directory, so no proxy stands between.
    pub is_local: bool,
}

impl TargetArgs {
    pub fn settings(&self) -> Outcome<Config> {
        Ok(Config::load(self.config.clone(), [("--data-dir", self.data_dir.clone())])?)
    }

    /// For a command that works on the data directory itself.
    pub fn refuse_remote(&self, command: &str) -> Outcome {
        if self.url.is_some() || self.key.is_some() {
            return Err(usage(format!(
                "`soulkeep {command}` works on this machine's data directory, and takes neither \
                 --url nor --key"
            )));
        }
        Ok(())
    }

    /// Flags that name a local server beat the variable that names another.
    pub fn given_url(&self) -> Option<String> {
        let names_local = self.data_dir.is_some() || self.config.is_some();
        self.url.clone().or(variable(URL_VARIABLE).filter(|_| !names_local))
    }

    pub fn resolve(&self) -> Outcome<Target> {
        let url = self.given_url().map(parse_url).transpose()?;
        // When the URL's variable is passed over, so is the key that came with it.
        let applies = url.is_some() || variable(URL_VARIABLE).is_none();
        let key = self.key.clone().or(variable(KEY_VARIABLE).filter(|_| applies));
        let key = key.map(AdminToken::try_from).transpose();
        let key = key.map_err(|rule| usage(format!("--key or {KEY_VARIABLE} {rule}")))?;
        if let (Some(url), Some(key)) = (&url, &key) {
            return Ok(Target { url: url.clone(), key: key.clone(), is_local: false });
        }

        let config = self.settings()?;
        let dir = config.data_dir()?;
        let local = data_dir::running_at(&dir)?.map(parse_url).transpose()?;
        let url = match (url, local) {
            (None, Some(local)) => local,
            (Some(url), Some(local)) if is_same(&url, &local) => local,
            (Some(url), _) => {
                return Err(usage(format!(
                    "{url} needs a key: give --key or {KEY_VARIABLE}. The local admin key goes \
                     only to the server that is running on {}",
                    dir.display()
                )));
            }
            (None, None) => {
                let detail = format!(
                    "no server is running on {}. Start one with `soulkeep serve`, or name another \
                     with --data-dir, or with --url and --key",
                    dir.display()
                );
                return Err(Stop::Unreachable(detail).into());
            }
        };
        let key = match key.or(config.settings.admin_token) {
            Some(key) => key,
            None => stored_key(dir.join(ADMIN_KEY))?,
        };
        Ok(Target { url, key, is_local: true })
    }
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| value.to_string_lossy().into_owned())
}

pub fn parse_url(text: String) -> Outcome<Url> {
    let url = PublicUrl::try_from(text);
    Ok(url.map_err(|rule| usage(format!("--url or {URL_VARIABLE} {rule}")))?.0.parse()?)
}

fn is_same(given: &Url, local: &Url) -> bool {
    given == local || given.as_str().replacen("//localhost:", "//127.0.0.1:", 1) == local.as_str()
}

fn stored_key(path: PathBuf) -> Outcome<AdminToken> {
    let text = std::fs::read_to_string(&path).map_err(|error| {
        format!(
            "cannot read {}: {error}. If the server was given its admin key, give it here too: \
             with --key, {KEY_VARIABLE}, SOULKEEP_ADMIN_TOKEN or the server's --config",
            path.display()
        )
    })?;
    Ok(AdminToken::try_from(text).map_err(|rule| format!("{} {rule}", path.display()))?)
}
