//! YAML as other programs' users write it.

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

/// Of two equal keys the last counts, as it does for the Python programs that read these files.
/// The parser's message is dropped, because it quotes text that may be a credential.
pub fn yaml(text: &str) -> Option<Value> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_str_with_options(text, options).ok()
}
