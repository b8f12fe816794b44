//! What a start prints on standard output. It never holds a secret.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use soulkeep_engine::NO_MODEL_HELP;

use crate::config::local_url;

pub struct Banner {
    pub address: SocketAddr,
    pub data_dir: PathBuf,
    pub admin_key: KeySource,
    /// The starter bot's slug, on a first start.
    pub starter_bot: Option<String>,
    pub has_model: bool,
}

pub enum KeySource {
    File(PathBuf),
    /// The setting's name, as the user spelled it.
    Setting(String),
}

impl Banner {
    pub fn json_line(&self) -> String {
        let facts = serde_json::json!({
            "url": local_url(self.address),
            "data_dir": self.data_dir.to_string_lossy(),
            "starter_bot": self.starter_bot,
            "has_model": self.has_model,
        });
        format!("{facts}\n")
    }
}

impl fmt::Display for Banner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Soulkeep is listening on http://{}\n", self.address)?;
        writeln!(f, "  Data directory  {}", self.data_dir.display())?;
        let (place, key) = match &self.admin_key {
            KeySource::File(path) => {
                (format!("in {}", path.display()), format!("$(cat {})", quoted(path)))
            }
            KeySource::Setting(name) => {
                (format!("the value of {name}"), "$SOULKEEP_ADMIN_TOKEN".to_owned())
            }
        };
        writeln!(f, "  Admin key       {place}")?;
        if let Some(slug) = &self.starter_bot {
            writeln!(f, "  Starter bot     {slug}")?;
        }

        match self.admin_key {
            KeySource::File(_) => writeln!(f, "\nTry this next:\n")?,
            KeySource::Setting(_) => writeln!(f, "\nWith that key in {key}, try this next:\n")?,
        }
        let url = local_url(self.address);
        let curl = format!("  curl -H \"Authorization: Bearer {key}\" {url}/v1/bots");
        writeln!(f, "{curl}")?;
        if let Some(slug) = &self.starter_bot {
            writeln!(f, "{curl}/{slug}/files/SOUL.md")?;
        }
        if !self.has_model {
            writeln!(f, "\n{}", NO_MODEL_HELP.trim_end())?;
        }
        Ok(())
    }
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
