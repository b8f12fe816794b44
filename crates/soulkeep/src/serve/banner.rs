//! What a start prints on standard output. Its only secret is the one-time sign-in link.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use soulkeep_engine::NO_MODEL_HELP;
use soulkeep_engine::access::LINK_LIFETIME;

use crate::config::local_url;
use crate::shell;

pub struct Banner {
    pub address: SocketAddr,
    pub data_dir: PathBuf,
    pub is_default_dir: bool,
    /// How another terminal runs this program.
    pub program: String,
    pub admin_key: KeySource,
    /// The starter bot's slug, on a first start.
    pub starter_bot: Option<String>,
    pub has_model: bool,
    /// `None` if the admin key was revoked, or the settings ask for no link.
    pub sign_in_link: Option<String>,
}

pub enum KeySource {
    File(PathBuf),
    /// The setting's name, as the user spelled it.
    Setting(String),
}

impl Banner {
    fn sign_in_url(&self) -> Option<String> {
        let link = self.sign_in_link.as_ref()?;
        Some(format!("{}/sign-in?link={link}", local_url(self.address)))
    }

    pub fn json_line(&self) -> String {
        let facts = serde_json::json!({
            "url": local_url(self.address),
            "data_dir": self.data_dir.to_string_lossy(),
            "starter_bot": self.starter_bot,
            "has_model": self.has_model,
            "sign_in_url": self.sign_in_url(),
        });
        format!("{facts}\n")
    }
}

impl fmt::Display for Banner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Soulkeep is listening on http://{}\n", self.address)?;
        writeln!(f, "  Data directory  {}", self.data_dir.display())?;
        match &self.admin_key {
            KeySource::File(path) => writeln!(f, "  Admin key       in {}", path.display())?,
            KeySource::Setting(name) => writeln!(f, "  Admin key       the value of {name}")?,
        }
        writeln!(f, "  API reference   {}/docs", local_url(self.address))?;
        if let Some(slug) = &self.starter_bot {
            writeln!(f, "  Starter bot     {slug}")?;
        }

        if let Some(url) = self.sign_in_url() {
            let minutes = LINK_LIFETIME.as_secs() / 60;
            writeln!(
                f,
                "\nOpen the console. This link signs in once, within {minutes} minutes:\n"
            )?;
            writeln!(f, "  {url}")?;
        }

        let key = match self.admin_key {
            KeySource::File(_) => "",
            KeySource::Setting(_) => ", with that key in $SOULKEEP_ADMIN_TOKEN",
        };
        writeln!(f, "\nTry this next, in another terminal{key}:\n")?;
        let mut soulkeep = shell::word(&self.program);
        if !self.is_default_dir {
            soulkeep += &format!(" --data-dir {}", shell::word(&self.data_dir.to_string_lossy()));
        }
        if !self.has_model {
            writeln!(f, "  {soulkeep} model add")?;
        }
        if self.sign_in_link.is_none() {
            writeln!(f, "  {soulkeep} sign-in")?;
        }
        writeln!(f, "  {soulkeep} bot list")?;
        if let Some(slug) = &self.starter_bot {
            writeln!(f, "  {soulkeep} memory cat SOUL.md -b {slug}")?;
            if self.has_model {
                writeln!(f, "  {soulkeep} chat {slug}")?;
            }
        }
        if !self.has_model {
            writeln!(f, "\n{}", NO_MODEL_HELP.trim_end())?;
        }
        Ok(())
    }
}

/// The bare name if `PATH` found it, and else a path that works from any directory.
pub fn program() -> String {
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_else(|| "soulkeep".into()));
    let is_path = called.components().count() > 1;
    let full = std::path::absolute(&called).ok().filter(|_| is_path);
    full.unwrap_or(called).to_string_lossy().into_owned()
}
