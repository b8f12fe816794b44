//! Changing the secret key, while no server runs.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use soulkeep_store::secrets::{self, Place, Sealed};
use soulkeep_store::{self as store, Tx};
use uuid::Uuid;

use crate::secrets::Vault;
use crate::{Code, Error, Result};

const PAGE: i64 = 1_000;

#[derive(Debug, Default, Serialize)]
pub struct KeyChange {
    /// How many values were encrypted anew.
    pub encrypted: usize,
    /// The channels, MCP servers and models whose secrets must be given again.
    pub emptied: Vec<String>,
    /// Messages and replies that were under way, and cannot be read.
    pub dropped: i64,
}

/// One transaction. What already has the `new` key stays, so a repeat is safe. Without the `old`
/// key, all else loses its secrets.
pub async fn change_key(url: &str, old: Option<&[u8; 32]>, new: &[u8; 32]) -> Result<KeyChange> {
    let db = store::open(url, 2).await;
    let db = db.map_err(|error| Error::new(Code::NoDatabase, error.to_string()))?;
    let old = old.map(|key| Vault::new(db.clone(), key)).transpose()?;
    let (new, mut change) = (Vault::new(db.clone(), new)?, KeyChange::default());
    let mut tx = db.begin().await?;
    if secrets::is_in_use(&mut tx).await? {
        return Err(Error::invalid("a server is using this database; stop every replica first"));
    }
    for place in Place::ALL {
        let mut after = Uuid::nil();
        while let page @ [.., last] = &secrets::page(&mut *tx, place, after, PAGE).await?[..] {
            after = last.id;
            let is_old = |it: &&Sealed| new.open::<Box<RawValue>>(it.owner, &it.sealed).is_err();
            let page = Vec::from_iter(page.iter().filter(is_old));
            match &old {
                Some(old) => change.encrypt(&mut tx, place, &page, old, &new).await?,
                None => change.empty(&mut tx, place, &page, &new).await?,
            }
        }
    }
    tx.commit().await?;
    db.close();
    Ok(change)
}

impl KeyChange {
    async fn encrypt(
        &mut self,
        tx: &mut Tx,
        place: Place,
        page: &[&Sealed],
        old: &Vault,
        new: &Vault,
    ) -> Result<()> {
        let anew = |it: &&Sealed| {
            Ok((it.id, new.seal(it.owner, &old.open::<Box<RawValue>>(it.owner, &it.sealed)?)?))
        };
        self.encrypted += page.len();
        Ok(secrets::replace(tx, place, &page.iter().map(anew).collect::<Result<Vec<_>>>()?).await?)
    }

    async fn empty(
        &mut self,
        tx: &mut Tx,
        place: Place,
        page: &[&Sealed],
        new: &Vault,
    ) -> Result<()> {
        let mut kept = Vec::new();
        for Sealed { id, owner, name, shown, .. } in page {
            let (Some(name), Some(shown)) = (name, shown) else { continue };
            let mut fields: Map<String, Value> =
                serde_json::from_str(shown).map_err(Error::internal)?;
            // Only the origin of a channel's URL is shown.
            fields.retain(|name, _| place != Place::Channel || !name.ends_with("url"));
            kept.push((*id, new.seal(*owner, &fields)?));
            self.emptied.push(match place {
                Place::Channel => format!("the channel of {name}"),
                Place::McpServer => format!("the MCP server of {name}"),
                _ => format!("the model {name}"),
            });
        }
        secrets::replace(tx, place, &kept).await?;
        self.dropped +=
            secrets::abandon(tx, place, &Vec::from_iter(page.iter().map(|it| it.id))).await?;
        Ok(())
    }
}
